# shellcheck shell=sh disable=SC3067 # Every sh has `test -O`.
# Finds or stages a receiver on a Unix worker, and becomes it.
#
# The controller sends this file to `sh` on stdin, followed by one line that calls `bootstrap`. From then on
# it writes only in answer to a line of ours, so the shell never reads ahead into what is not for it.

newline='
'

say() { printf '\n@headroom %s\n' "$*"; }

# Becomes the receiver $1 if it speaks our protocol. The trial run keeps an unrelated program away from stdin.
become() {
  case $("$1" --exchange </dev/null 2>/dev/null) in
    *"@headroom $greeting"*) umask "$mask" && export HEADROOM_STARTED_AS="$1" && exec "$1" --exchange ;;
  esac
}

become_installed() {
  case $1 in
    '')
      # A login that is not interactive often has a short PATH.
      for program in headroom "$HOME/.local/bin/headroom" "$HOME/.cargo/bin/headroom" /usr/local/bin/headroom; do
        if command -v "$program" >/dev/null 2>&1; then become "$program"; fi
      done ;;
    \~/*) become "$HOME/${1#\~/}" ;;
    *) become "$1" ;;
  esac
}

# Whether no other user can write in $dir, or swap it for another. It leaves the mode of $file in $listing.
is_private() {
  [ -d "$dir" ] && [ ! -h "$dir" ] && [ -O "$dir" ] || return
  listing=$(ls -ldLn "$base" "$dir" "$file" 2>/dev/null)
  case $listing in
    d????-??-*"$newline"d????-??-* | d????????[tT]*"$newline"d????-??-*) ;;
    *) return 1 ;;
  esac
}

is_staged() {
  [ -f "$file" ] && [ ! -h "$file" ] && [ -O "$file" ] && is_private || return
  case $listing in
    *"$newline"-r?x?-??-*" $size "*) ;;
    *) return 1 ;;
  esac
}

become_staged() {
  if is_staged; then
    touch -a -c "$file" 2>/dev/null
    become "$file"
  fi
}

is_intact() {
  case $({ sha256sum <"$1" || shasum -a 256 <"$1" || sha256 <"$1" || openssl dgst -sha256 <"$1"; } 2>/dev/null) in
    *"$digest"*) return 0 ;;
    '') outcome=no-digest ;;
  esac
  return 1
}

download() {
  say send
  # The second cat takes what a full disk refused, so that the next place starts in step.
  head -c "$size" | { cat >"$partial"; cat >/dev/null; } 2>/dev/null
  is_intact "$partial" && chmod 500 "$partial" && mv -f "$partial" "$file"
}

stage() {
  mkdir "$dir" 2>/dev/null
  is_private || return
  find "$dir" -type f \( -name 'headroom-*' -atime +30 -mtime +30 -o -name 'partial-*' -mtime +0 \) \
    -exec rm -f {} + 2>/dev/null
  partial=$dir/partial-$nonce
  trap 'rm -f "$partial"; exit' HUP PIPE TERM
  # Running a tiny script shows a full or noexec place before an upload is wasted on it.
  if { echo : >"$partial" && chmod 700 "$partial" && "$partial" </dev/null; } 2>/dev/null; then
    if { is_staged && is_intact "$file"; } || download; then outcome=cannot-run; fi
  fi
  rm -f "$partial"
  if [ "$outcome" = cannot-run ]; then become_staged; else rmdir "$dir" 2>/dev/null; fi
}

in_each_place() {
  for base in "$cache" "$XDG_RUNTIME_DIR" /dev/shm "$TMPDIR" /tmp /var/tmp; do
    case $base in /*) ;; *) continue ;; esac
    dir=$base/headroom-receivers-$account
    file=$dir/headroom-$digest
    "$1"
    [ "$outcome" = no-place ] || return
  done
}

# bootstrap GREETING EXECUTABLE
bootstrap() {
  greeting=$1 mask=$(umask) outcome=no-place
  become_installed "$2"
  say need "$(uname -sm)"
  read -r digest size nonce || exit
  umask 077
  cache=${XDG_CACHE_HOME:-${HOME:+$HOME/.cache}} account=${LOGNAME:-$(id -u)}
  in_each_place become_staged
  mkdir "$cache" 2>/dev/null
  in_each_place stage
  say failed "$outcome"
}
