_target_: meta_harness.sandbox.none.NoSandbox
