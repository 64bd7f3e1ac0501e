"""Harnesses that make many calls for one item, in the usual ways to carry a history."""

HISTORIES = {
    "messages": "ask(turns)",
    "one-prompt": r"ask(f'Step {step}.\n' + '\n'.join(notes) + '\nWhat next?')",
    "one-line": "ask(repr(notes))",
    "changing-system": "ask(turns, system=f'This is step {step}.')",
    "growing-system": r"ask('What next?', system='\n'.join(notes))",
    "changing-first-message": "ask([{'role': 'user', 'content': f'This is step {step}.'}, *turns])",
    "two-roles": r"ask('\n'.join(notes), system='Judge.') if step % 2 else ask(turns, system='Act.')",
}
"""How each makes its call, given the history both as `turns` and as `notes`."""


def long_item(history, turns):
    """Return the body of `solve`. Each turn adds about 400 characters."""
    return f"""
        ask, turns, notes = self.ctx.model, [], []
        for step in range({turns}):
            notes.append(f"Observation {{step}}: " + " ".join(str(step * n * 7919 % 10007) for n in range(80)))
            turns.append({{"role": "user", "content": notes[-1]}})
            turns.append(({HISTORIES[history]}).message)
        return "red"
    """
