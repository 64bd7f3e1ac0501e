_target_: meta_harness.proposers.external.External
