#!/bin/sh
# Every operation of the model's nodes. A resource is a folder that is named by the step's inputs.
# The test sets DONE, WORLD, FAULTS, TRACE and CONSENT, and the blueprint gives the rest.
# shellcheck disable=SC2154
folder=$WORLD/$name.$id

# FAULTS lists words like `fail.3.create.before`.
strike() {
  case " $FAULTS " in
    *" fail.$number.$step.$1 "*) exit 1 ;;
    *" kill.$number.$step.$1 "*) kill -KILL "$PPID"; exit 1 ;;
  esac
}

complain() { echo "$1 $folder" >>"$TRACE"; }

[ "$step" = check ] || echo "$number $step" >>"$DONE"
[ -z "${word:-}" ] || echo "the word is $word"
strike before
case $step in
  create)
    mkdir -p "$folder" && echo "$value" >"$folder/value" || exit
    [ -z "${is_read:-}" ] || ctx instance runtime-properties made "$value" || exit
    [ -z "${word:-}" ] || ctx instance runtime-properties kept "$word" || exit ;;
  update)
    echo "$value" >"$folder/value" || exit
    [ -z "${is_read:-}" ] || ctx instance runtime-properties made "$value" || exit ;;
  configure) echo yes >"$folder/configured" || exit ;;
  start) echo yes >"$folder/running" || exit ;;
  stop) [ ! -e "$folder" ] || echo no >"$folder/running" ;;
  check) [ -e "$folder/value" ] || exit 1 ;;
  delete)
    [ -z "${holds_data:-}" ] || [ ! -e "$folder" ] || [ -n "$CONSENT" ] || complain "lost without consent:"
    rm -rf "$folder" ;;
  establish) echo linked >"$folder" ;;
  unlink) rm -f "$folder" ;;
esac
strike after
