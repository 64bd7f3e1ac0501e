"""Rank phrases of the best sentences; the model's two readings are evidence among other features."""

import re

import numpy as np
from scipy.optimize import minimize

import reader
from reader import MONTH, NAME, NUMBER, STOP, YEAR, terms, wanted, words

BREAK = (STOP | set("""called named known because since after before until through over under between only now once
still each every all both like near behind beside around against without though except mostly mainly""".split()))
VERBS = set(reader.IRREGULAR) - {"children", "women", "men"}
PRIOR = np.array([4, 1.2, 1.2, 2.5, -1.5, 1, 0.7, 0.5, -1, 0.3, 0.7, 0, 0.5, 0])


def f1(one, other):
    one, other = (set(words(text)) - {"a", "an", "the"} for text in (one, other))
    return 2 * len(one & other) / (len(one) + len(other) or 1)


class Harness(reader.Harness):
    weights = PRIOR

    def readings(self, question, score, count=2):
        contexts = [self.focus(score), self.passages[self.ranked(score)[0][0]]][:count]
        found = [self.trim(self.ask(text, question), question, text) for text in contexts]
        return found if count == 2 else found * 2

    def candidates(self, question, score, said):
        asked, pattern, lower = set(terms(question)), wanted(question), question.lower()
        texts, rows = [], []
        top = np.argsort(-score, kind="stable")
        for i in dict.fromkeys([*top[:6], *np.flatnonzero(self.owner == self.owner[top[0]])]):
            sentence = self.sentences[i]
            tokens = list(re.finditer(r"\d[\d,.]*\d|[\w'-]+|[,;:.]", sentence))
            met = [max((self.match(t, asked) for t in terms(m[0])), default=0) for m in tokens]
            spans = set()
            for cut in (False, True):
                start = None
                for k, m in enumerate(tokens):
                    word = m[0].lower()
                    stop = (word in BREAK and m[0] != "May") or word in ",;:." or word in VERBS
                    stop = stop or (cut and (met[k] > 0 or (m[0].islower() and word.endswith("ed"))))
                    if stop and start is not None:
                        spans.add((start, tokens[k - 1].end()))
                        start = None
                    elif not stop and start is None:
                        start = m.start()
            chunks = set(spans)
            for kind in (NAME, NUMBER, MONTH):
                spans.update(m.span() for m in kind.finditer(sentence))
            for answer in filter(None, said):
                spans.update(m.span() for m in re.finditer(rf"\b{re.escape(answer)}\b", sentence, re.I))
            for a, b in sorted(spans):
                text = sentence[a:b]
                inside = [k for k, m in enumerate(tokens) if m.end() > a and m.start() < b]
                own = terms(text) or words(text)
                if not inside or not own or set(own) <= asked:
                    continue
                near = sum(v / (1 + 0.3 * min(abs(k - inside[0]), abs(k - inside[-1])))
                           for k, v in enumerate(met) if k not in inside)
                before = [m[0].lower() for m in tokens[max(0, inside[0] - 2):inside[0]]]
                number, date = bool(NUMBER.search(text)), bool(YEAR.search(text) or MONTH.search(text))
                if re.search(r"how (long|far|tall|high|deep|much|often|fast)", lower):
                    fits = number and not date and len(own) > 1
                elif pattern:
                    fits = bool(pattern.fullmatch(text)) and (pattern is not NUMBER or not date)
                elif lower.startswith("when"):
                    fits = date or bool(re.search(r"day|winter|summer|spring|autumn|Eve", text))
                elif lower.startswith("where"):
                    fits = not number and not date and bool({"in", "at", "from", "to", "on"} & set(before))
                else:
                    fits = 0.5 * (not date)
                texts.append(text)
                rows.append([
                    score[i] - score.max(), f1(text, said[0]), f1(text, said[1]), fits,
                    sum(t in asked for t in own) / len(own), near / max(1, len(asked)) ** 0.5,
                    (a, b) in chunks, bool({"a", "an", "the", "called", "as", "named"} & set(before[-1:])),
                    text.islower() and len(own) == 1 and (text.endswith("ed") or before[-1:] in (["who"], ["which"])),
                    b < len(sentence) and sentence[b] in ",.;", text[0].isupper() and a > 0 and not date,
                    len(own) > 3, len(own) > 1, a == 0])
        rows = np.array(rows, dtype=float)
        if pattern not in (None, NAME) and texts and rows[:, 3].any():
            keep = np.flatnonzero(rows[:, 3])
            return [texts[k] for k in keep], rows[keep]
        return texts, rows

    def learn(self, examples):
        super().learn(examples)
        shown, data = {shot[1] for shot in self.shots}, []
        for row in [row for row in examples if row.input not in shown][:48]:
            score = self.scores(row.input)
            texts, rows = self.candidates(row.input, score, self.readings(row.input, score, 1))
            gains = np.array([f1(text, row.target) for text in texts])
            if len(gains) and gains.max() >= 0.5:
                data.append((rows, gains == gains.max()))

        def loss(weights):
            total = 0.5 * ((weights - PRIOR) ** 2).sum()
            for rows, right in data:
                values = rows @ weights
                total += np.logaddexp.reduce(values) - np.logaddexp.reduce(values[right])
            return total

        self.weights = minimize(loss, PRIOR, method="L-BFGS-B").x
        self.ctx.log("weights", weights=self.weights.round(2).tolist())

    def solve(self, problem):
        score = self.scores(problem)
        said = self.readings(problem, score)
        texts, rows = self.candidates(problem, score, said)
        if not texts:
            return said[0] or said[1]
        values = rows @ self.weights
        chance = np.exp(values - values.max())
        expected = [sum(p * f1(text, other) for p, other in zip(chance, texts)) for text in texts]
        self.ctx.log("ranked", said=said, best=[texts[i] for i in np.argsort(-values)[:4]])
        return texts[int(np.argmax(expected))]
