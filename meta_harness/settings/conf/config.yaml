# Each group's file names the class to use, and any defaults that differ from records/settings.py.
# Keys that start with an underscore describe the choice, and are not settings.
# Every group is always chosen, by the user or else by DEFAULTS in groups.py.
defaults:
  - model: ???
  - proposer: ???
  - model@proposer.model: ???
  - model@judge: ???
  - model@heldout_judge: ???
  - sandbox: ???
  - executor: ???
  - _self_
