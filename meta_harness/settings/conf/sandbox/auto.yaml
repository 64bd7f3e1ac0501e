_target_: meta_harness.sandbox.auto.Auto
