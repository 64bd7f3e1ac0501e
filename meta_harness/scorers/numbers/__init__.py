"""How the scorers `number` and `math` read numbers.

`notation` rewrites a text in one notation, `sentences` separates its formulas from its words, and `amounts` reads
a formula that is one number. `vocabulary` holds the words that they know. Nothing here evaluates an expression.
"""
