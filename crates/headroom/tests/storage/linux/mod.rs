//! System tests: they mount filesystems, and boot a guest for quotas and NFS.

mod accuracy;
mod as_user;
mod confined;
mod hung;
mod lab;
mod pools;
mod qgroups;
mod quotas;
mod writability;
