# shellcheck shell=bash
# Kaldi's `--name value` options for a shell script.
#
# Set help_message and each option's default, source this file, and call `parse_options "$@"`.
# An option is any `--name` that starts a line of help_message; `--some-name` sets some_name.
# One whose default is true or false takes only those, and alone means true. --help sets help=true.
# All other arguments are left, in order, in the array other_arguments. No text is ever evaluated.

# shellcheck disable=SC2034,SC2154  # the caller sets help_message and reads the results
parse_options() {
  help=false
  other_arguments=()
  local _option _name _value
  while (($#)); do
    _option=${1%%=*}
    _option=${_option//_/-}
    if [[ $1 == --help || $1 == -h ]]; then
      help=true
    elif [[ $_option =~ ^--[a-z-]+$ && $help_message == *$'\n'"  $_option "* ]]; then
      _name=${_option#--}
      _name=${_name//-/_}
      if [[ $1 == *=* ]]; then
        _value=${1#*=}
      elif (($# > 1)) && [[ $2 != --* ]]; then
        shift
        _value=$1
      elif [[ ${!_name} =~ ^(true|false)$ ]]; then
        _value=true
      else
        _value=
      fi
      if [[ -z $_value ]]; then
        echo "${0##*/}: $_option needs a value" >&2
        return 2
      elif [[ ${!_name} =~ ^(true|false)$ && ! $_value =~ ^(true|false)$ ]]; then
        echo "${0##*/}: $_option takes true or false, not '$_value'" >&2
        return 2
      fi
      printf -v "$_name" %s "$_value"
    else
      other_arguments+=("$1")
    fi
    shift
  done
}
