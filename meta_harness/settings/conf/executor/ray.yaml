_target_: meta_harness.workers.cluster.executor.RayExecutor
