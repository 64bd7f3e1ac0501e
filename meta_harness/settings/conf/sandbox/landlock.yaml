_target_: meta_harness.sandbox.landlock.Landlock
