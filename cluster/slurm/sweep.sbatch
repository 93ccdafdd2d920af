#!/usr/bin/env bash
# Starts Ray on the job's nodes and runs one sweep there. With the environment activated:
#   sbatch --nodes 8 cluster/slurm/sweep.sbatch sweep.yaml --out /shared/results
# The arguments are those of `explore run`. After a time limit, submit the same line again.
#SBATCH --job-name=sweep
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@90
set -euo pipefail

# A token for this job alone. It reaches the nodes through srun's environment, never through a file.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
head=$(getent ahostsv4 "${nodes[0]}" | awk 'NR == 1 {print $1}')
address=$head:$((20000 + SLURM_JOB_ID % 10000))

# Each node offers what Slurm gave this job there, which can be less than the machine has.
# shellcheck disable=SC2016
start='exec ray start --block --disable-usage-stats --num-cpus "$(nproc)" "$@"'
step=(srun --overlap --whole --cpu-bind=none --no-kill --kill-on-bad-exit=0 --wait=0)
"${step[@]}" --nodes=1 --ntasks=1 --nodelist="${nodes[0]}" \
  env -u OMP_NUM_THREADS bash -c "$start" ray \
  --head --node-ip-address "$head" --port "${address#*:}" --include-dashboard false >/dev/null &
ray_head=$!
until ray health-check --address "$address" >/dev/null 2>&1 && pgrep -u "$UID" -x raylet >/dev/null; do
  kill -0 "$ray_head"  # ends the job if Ray could not start
  sleep 2
done
if ((${#nodes[@]} > 1)); then  # the sweep takes each node on as it joins
  others=$((${#nodes[@]} - 1))
  "${step[@]}" --nodes="$others" --ntasks="$others" --exclude="${nodes[0]}" \
    env -u OMP_NUM_THREADS bash -c "$start" ray --address "$address" >/dev/null &
fi

# Slurm's warning reaches `explore`, which checkpoints and stops. Ray ends with the job.
exec explore run "$@" --address "$address"
