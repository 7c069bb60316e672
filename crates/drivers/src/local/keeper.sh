#!/bin/sh
# The first and last process of a local machine. It starts in the machine's folder, and its arguments run the user data.
# It adopts and reaps the machine's orphans, so every process of the machine stays below it.

trap 'ending=0.02' TERM

# Input ends once the server has recorded this process, or has died. Without a record, nobody would ever end it.
read -r _
[ -e machine.json ] && [ -z "$ending" ] || exit 0
exec </dev/null
read -r LOWTIDE_MACHINE_IP <address
export LOWTIDE_MACHINE_IP

run() {
    trap : TERM
    (cd work && exec "$@") 2>&1
    echo "$?" >status
}

# dd passes each read on at once, and stops after at most 1 MiB.
keep_log() {
    trap '' TERM
    while report=$(LC_ALL=C dd bs=4096 count=256 2>&1 >>log) || :; do
        case $report in
            0+0*) return ;;
            *records*) [ "$(wc -c <log)" -lt 1048576 ] || mv -f log log.old ;;
            *) exec cat ;;
        esac
    done
}

# Waiting to shut down does not keep a machine alive.
watcher=
if [ -e shutdown ]; then
    (cd work && exec sh ../lowtide-signal on-shutdown sh -c ': >../leaving; ../shutdown') >shutdown.log 2>&1 &
    watcher=$!
fi

run "$@" | keep_log

# Daemons let go of the log, and the machine lives as long as they do.
pause=0.02
has_children() {
    children=
    read -r children <"/proc/$$/task/$$/children" || [ -n "$children" ]
}
while has_children && { [ "$children" != "$watcher" ] || [ -e leaving ]; }; do
    sleep "$pause"
    pause=${ending:-1}
done

# Only the watcher is left, and then what it had started.
children=$watcher
while [ -n "$children" ] && [ ! -e leaving ]; do
    for child in $children; do kill "$child"; done
    sleep 0.02
    has_children
done
