_target_: meta_harness.workers.local.LocalExecutor
