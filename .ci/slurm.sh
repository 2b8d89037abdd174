#!/usr/bin/env bash
# Starts or stops a Slurm of one node on 127.0.0.1, with everything of its own in DIR.
# Needs root, Debian's slurmctld, slurmd, slurm-client and munge, and a host name that
# resolves to the loopback address.
#
#   .ci/slurm.sh start DIR && TEST_SLURM_CONF=DIR/slurm.conf tests/run.sh; .ci/slurm.sh stop DIR
set -euo pipefail
action=${1:?start or stop} dir=${2:?an absolute path}
export SLURM_CONF=$dir/slurm.conf

start() {
  local host
  host=$(hostname -s)
  mkdir -p "$dir/state" "$dir/spool"
  chmod 755 "$dir"
  (umask 077 && head -c 1024 /dev/urandom >"$dir/munge.key")
  cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
MaxArraySize=101
AuthInfo=socket=$dir/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=test Nodes=$host Default=YES
CONF
  munged --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" \
    --pid-file="$dir/munged.pid" --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
  slurmctld -c
  slurmd
  for _ in {1..60}; do
    [[ $(sinfo --noheader --format=%T) == idle ]] && return
    sleep 0.5
  done
  tail "$dir"/*.log >&2
  return 1
}

stop() {
  local daemon pid
  for daemon in slurmd slurmctld munged; do
    [[ -s $dir/$daemon.pid ]] || continue
    pid=$(<"$dir/$daemon.pid")
    [[ $(cat "/proc/$pid/comm" 2>/dev/null) == "$daemon" ]] || continue
    kill "$pid"
    # It writes its state on the way out, so DIR cannot be removed until it has ended.
    for _ in {1..300}; do
      [[ -e /proc/$pid/exe ]] || break
      sleep 0.1
    done
  done
}

case $action in
  start) start ;;
  stop) stop ;;
  *) echo "usage: $0 start|stop DIR" >&2 && exit 2 ;;
esac
