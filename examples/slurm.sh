#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1 --cpus-per-task=32 --time=8:00:00 --requeue
# Runs a sweep on a Ray cluster under Slurm. Replace TASK, and submit the script again when its time runs out.
# Keep the keys in .env, because Slurm copies the environment to every node. Only the first node has to reach the
# model's provider. This script has not been run on a Slurm cluster. See docs/models.md#a-cluster.
source .venv/bin/activate
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(openssl rand -hex 32) RAY_USAGE_STATS_ENABLED=0
head=$(hostname)  # Slurm runs this script on the first node.
address=$(hostname --ip-address | cut -d' ' -f1)
start=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK")

srun --overlap -N1 -n1 -w "$head" "${start[@]}" --head --node-ip-address="$address" --port=6379 \
  --include-dashboard=false &
export RAY_ADDRESS=$address:6379
until ray health-check --address "$RAY_ADDRESS" 2>/dev/null; do sleep 2; done
for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST" | tail -n +2); do
  srun --overlap -N1 -n1 -w "$node" "${start[@]}" --address="$RAY_ADDRESS" &
done

if [ -e runs/big/sweep.json ]; then
  meta-harness resume runs/big executor=ray
else
  meta-harness run TASK --out runs/big executor=ray model.concurrency=64
fi
