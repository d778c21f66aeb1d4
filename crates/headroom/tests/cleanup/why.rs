//! `headroom why`.

use crate::site::{MIB, Site, assert_about};
use crate::support::Run;

fn site() -> Site {
    let site = Site::new();
    site.file("large/inner/data", 3 * MIB);
    site.file("single", 2 * MIB);
    (0..20).for_each(|n| drop(site.file(format!("many/{n}"), 0)));
    std::fs::hard_link(site.jobs().join("large/inner/data"), site.jobs().join("large/inner/again")).unwrap();
    site
}

#[test]
fn the_largest_come_first_and_a_hard_link_counts_once() {
    let site = site();
    let tree = site.headroom("why work/jobs --json --top 2").run().ok().result()["tree"].take();
    assert_about(&tree["bytes"], 5 * MIB);
    let names: Vec<_> = tree["children"].as_array().unwrap().iter().map(|node| &node["name"]).collect();
    assert_eq!(names, ["large", "single"]);
    assert_about(&tree["children"][0]["children"][0]["bytes"], 3 * MIB);
    site.headroom("why work/jobs").run().ok().says("█").says("large/").says("unexplained").says("Binding limit");
}

#[test]
fn inodes_rank_by_count() {
    let tree = site().headroom("why work/jobs --json --inodes").run().ok().result()["tree"].take();
    assert_eq!(
        (tree["children"][0]["name"].as_str(), tree["children"][0]["inodes"].as_u64()),
        (Some("many"), Some(21))
    );
    assert_eq!(tree["inodes"], 26);
}

#[test]
fn a_role_can_stand_for_its_path() {
    let site = site();
    site.headroom("why workspace").run().ok().says("jobs/");
    site.headroom("why").arg(site.work()).run().ok().says("jobs/");
}

#[test]
fn what_is_no_directory_is_refused() {
    let site = site();
    site.headroom("why missing").run().exits(3).says("does not exist");
    site.headroom("why work/jobs/single").run().exits(3).says("not a directory");
}
