def test_each_item_draws_its_own_numbers_from_a_default_rng_that_was_imported_by_name(lab):
    top = "from numpy.random import default_rng"
    harness = lab.harness("dice", "return repr(default_rng().random())", top=top)

    sweep = lab.evaluate(lab.task(search=3, heldout=0), harness)

    assert len(set(sweep.items.answer)) == 3
    assert lab.json("reproduce", sweep.path)["reproduced"]
