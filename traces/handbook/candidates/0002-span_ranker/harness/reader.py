"""Stemmed passage-and-sentence retrieval, worked examples as turns, and a reply trimmed to a span."""

import json
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

SHOTS = 5
SYSTEM = "Answer the question with a few words copied from the text."
STOP = set("""a an the of in on at to for from by with and or but is are was were be been being do does did
has have had it its this that these those what which who whom whose when where why how many much as into
they their them he she his her there s may must can will would should could so than then out up not no
kind sort name get about during while if also""".split())
IRREGULAR = dict(pair.split(":") for pair in """built:build made:make kept:keep sold:sell bought:buy paid:pay
found:find led:lead ran:run won:win gave:give given:give took:take taken:take brought:bring began:begin
wrote:write written:write held:hold grown:grow grew:grow fed:feed lost:lose came:come fell:fall caught:catch
taught:teach children:child women:woman men:man dug:dig laid:lay drawn:draw spent:spend sent:send
eaten:eat ate:eat known:know shown:show driven:drive went:go""".split())
NUMBER = re.compile(
    r"\b(?:\d[\d,.]*\d|\d|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty"
    r"|forty|fifty|sixty|seventy|eighty|ninety|hundred)\b", re.I)
SPELT = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty""".split()
YEAR = re.compile(r"\b(?:1\d|20)\d\d\b")
MONTH = re.compile(r"\b(?:January|February|March|April|May|June|July|August|September|October|November|December)\b")
NAME = re.compile(r"\b(?!The |A |Its |In |Her |His )[A-Z][a-z]+(?: [A-Z][a-z]+)+")


def stem(word):
    word = IRREGULAR.get(word, word)
    word = re.sub(r"ie[sd]$", "y", word)
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    for ending in ("ing", "ed", "er", "ly"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word[: -len(ending)]
            break
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        word = word[:-1]
    return word


def words(text):
    return re.findall(r"\d[\d,.]*\d|[a-z0-9]+", text.lower())


def terms(text):
    return [stem(word) for word in words(text) if word not in STOP]


def plain(text):
    return " ".join(word for word in words(text) if word not in STOP)


def holds(text, phrase):
    return f" {plain(phrase) or phrase.lower()} " in f" {' '.join(words(text))} " or phrase.lower() in text.lower()


def wanted(question):
    """The pattern that an answer to this form of question usually has."""
    question = question.lower()
    for form, pattern in ((r"(which|what) year", YEAR), (r"(which|what) month", MONTH),
                          (r"how (many|long|old|far|tall|high|deep)|what age", NUMBER), (r"^who\b", NAME)):
        if re.search(form, question):
            return pattern


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        with open("passages.jsonl", encoding="utf-8") as file:
            self.passages = [json.loads(line)["text"] for line in file]
        split = [re.split(r"(?<=[.!?])\s+(?=[A-Z])", text) for text in self.passages]
        self.sentences = [sentence for group in split for sentence in group]
        self.owner = np.array([i for i, group in enumerate(split) for _ in group])
        self.counts = [Counter(terms(text)) for text in self.passages]
        self.sets = [set(terms(text)) for text in self.sentences]
        frequency = Counter(term for counts in self.counts for term in counts)
        self.idf = {term: math.log(1 + len(split) / (n + 0.5)) for term, n in frequency.items()}
        self.grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 5), preprocessor=plain, sublinear_tf=True)
        self.by_passage = self.grams.fit_transform(self.passages)
        self.by_sentence = self.grams.transform(self.sentences)
        self.shots = []
        self.related = {}
        for line in Path(__file__).with_name("thesaurus.txt").read_text().splitlines():
            for term in terms(line):
                self.related.setdefault(term, set()).update(terms(line))

    def match(self, term, found):
        """How well a question's term is met by a text's terms, itself or by a related word."""
        if term in found:
            return 1.0
        return 0.7 if any(other in found for other in self.related.get(term, ())) else 0.0

    def scores(self, question):
        """A score for each sentence: its own match and its passage's."""
        whole, own, total = np.zeros(len(self.passages)), np.zeros(len(self.sentences)), 1e-9
        for term in sorted(set(terms(question))):
            met = np.array([self.match(term, counts) for counts in self.counts])
            if met.any():
                weight = math.log(1 + len(met) / ((met ** 3).sum() + 1.5))
                total += weight
                whole += weight * met * np.array([1.15 if counts[term] > 1 else 1 for counts in self.counts])
                own += weight * np.array([self.match(term, found) for found in self.sets])
        whole, own = whole / total, own / total
        vector = self.grams.transform([question]).T
        whole = whole + 0.8 * (self.by_passage @ vector).toarray().ravel()
        own = own + 0.6 * (self.by_sentence @ vector).toarray().ravel()
        score = whole[self.owner] + 0.5 * own
        pattern = wanted(question)
        if pattern:
            score = score + 0.2 * np.array([bool(pattern.search(text)) for text in self.sentences])
        return score

    def ranked(self, score):
        order = list(dict.fromkeys(int(self.owner[i]) for i in np.argsort(-score, kind="stable")))
        return order, [score[self.owner == p].max() for p in order]

    def learn(self, examples):
        forms = {}
        for row in examples:
            score = self.scores(row.input)
            best = [i for i in np.argsort(-score, kind="stable")[:8] if holds(self.sentences[i], row.target)]
            if best:
                first = words(row.input)[0]
                forms.setdefault(first, []).append((self.sentences[best[0]], row.input, row.target))
        for form in ("what", "where", "how", "which", "who", "what", "in", "what"):
            if forms.get(form) and len(self.shots) < SHOTS:
                self.shots.append(forms[form].pop(0))

    def ask(self, text, question):
        turns = []
        for sentence, asked, target in self.shots:
            turns.append({"role": "user", "content": f"Text: {sentence}\nQuestion: {asked}"})
            turns.append({"role": "assistant", "content": target})
        turns.append({"role": "user", "content": f"Text: {text}\nQuestion: {question}"})
        return self.ctx.model(turns, system=SYSTEM, max_tokens=24).text

    def trim(self, reply, question, text):
        """Drop what the reply repeats of the question, and keep the part of the wanted type."""
        reply = reply.strip().split("\n")[0].strip(" .")
        for value, word in enumerate(SPELT, 1):
            if word in words(text) and str(value) not in words(text):
                reply = re.sub(rf"(?<![\d,.]){value}(?![\d,.])", word, reply)
        asked = set(terms(question))
        pattern = wanted(question)
        if pattern and not re.search(r"how (long|far|tall|high|deep)", question.lower()):
            found = [m for m in pattern.findall(reply) if m.lower() not in question.lower()]
            if found:
                return " ".join(found[0].split()[-2:])
        runs = [[]]
        for token in reply.split():
            own = terms(token)
            if own and set(own) <= asked:
                runs.append([])
            else:
                runs[-1].append(token)
        if len(reply.split()) <= 3 and set(terms(reply)) - asked and words(reply)[0] not in STOP:
            return reply
        kept = []
        for run in runs:
            while run and not terms(run[0]) and run[0] != "May":
                run = run[1:]
            while run and not terms(run[-1]) and run[-1] != "May":
                run = run[:-1]
            if run:
                kept.append(" ".join(run))
        if not kept:
            return ""
        known = set(terms(text))
        best = max(kept, key=lambda run: len(set(terms(run)) & known))
        return re.split(r", (?:which|who|and|but|while|so)\b|;", best)[0].strip(" ,")

    def valid(self, answer, question, text):
        if not answer or not set(words(answer)) - STOP <= set(words(text)):
            return False
        pattern = wanted(question)
        return not pattern or bool(pattern.search(answer))

    def focus(self, score):
        top = np.argsort(-score, kind="stable")[:3]
        return " ".join(self.sentences[i] for i in sorted(top) if score[i] >= score[top[0]] - 0.13)

    def solve(self, problem):
        score = self.scores(problem)
        order, best = self.ranked(score)
        top = [int(i) for i in np.argsort(-score, kind="stable")]
        first, second = self.focus(score), self.passages[order[0]]
        answers = []
        for context in (first, second):
            reply = self.ask(context, problem)
            answer = self.trim(reply, problem, context)
            self.ctx.log("read", context=context, reply=reply, answer=answer)
            if self.valid(answer, problem, context):
                return answer
            answers.append((answer, context))
        pattern = wanted(problem)
        if pattern and pattern is not NAME:
            for i in top[:5]:
                for found in pattern.findall(self.sentences[i]):
                    if found.lower() not in words(problem) and (pattern is YEAR or not YEAR.match(found)):
                        return found
        for answer, context in answers:
            if answer and set(terms(answer)) <= set(terms(context)):
                return answer
        return answers[0][0] or answers[1][0] or reply
