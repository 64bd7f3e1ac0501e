_target_: meta_harness.sandbox.bubblewrap.Bubblewrap
