"""Stemmed passage-and-sentence retrieval, worked examples as turns, and a reply trimmed to a span."""

import json
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

SHOTS = 6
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


DAY = re.compile(r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?\b")
TIME = re.compile("|".join([NUMBER.pattern, MONTH.pattern, DAY.pattern,
                            r"\b(?:dawn|dusk|spring|summer|autumn|(?:mid)?winter|Easter|Christmas|Eve|after|when|every)\b"]))
BREAK = STOP | set("""after before until since because only each every once still now again together
between behind beside under over around through within near past except unless though instead""".split())


def complete(answer, question, text):
    """Finish a noun phrase that the reply cut short."""
    found = re.search(rf"\b{re.escape(answer)}((?: [A-Za-z'-]+)*)", text, re.I)
    if not found or NUMBER.search(answer) or wanted(question) or NAME.fullmatch(answer):
        return answer
    rest = []
    for word in found.group(1).split():
        if word in BREAK:
            break
        rest.append(word)
    if len(rest) == 1 and not rest[0].endswith(("ed", "ly")) and not set(terms(rest[0])) & set(terms(question)):
        return f"{answer} {rest[0]}"
    return answer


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
                          (r"how (many|long|old|far|tall|high|deep)|what age", NUMBER), (r"^who\b", NAME),
                          (r"(which|what) (week)?day", DAY)):
        if re.search(form, question):
            return pattern


def loosely(question):
    """A pattern that the answer should hold, though it is not the whole answer."""
    if re.search(r"^(since |until )?when\b|what (time|hour)", question.lower()):
        return TIME
    if re.search(r"how (much|big|large|wide|fast|heavy|cold)", question.lower()):
        return re.compile(NUMBER.pattern + r"|half|third|quarter|fifth|tenth|twice|double|free", re.I)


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

        self.glosses = [set() for _ in self.sentences]
        self.entries = []
        spaced = [f" {' '.join(words(text))} " for text in self.sentences]
        for line in Path(__file__).with_name("glossary.txt").read_text().splitlines():
            heads, meaning = line.split(":")
            for head in heads.split(", "):
                self.entries.append((head, set(terms(meaning))))
                for i, text in enumerate(spaced):
                    if f" {head} " in text:
                        self.glosses[i].update(terms(meaning))

    def meets(self, term):
        """How well each sentence meets a term: itself, a related word, or a word that it explains."""
        return np.array([max(self.match(term, found), 0.75 * (term in gloss))
                         for found, gloss in zip(self.sets, self.glosses)])

    def match(self, term, found):
        """How well a question's term is met by a text's terms, itself or by a related word."""
        if term in found:
            return 1.0
        return 0.7 if any(other in found for other in self.related.get(term, ())) else 0.0

    def scores(self, question):
        """A score for each sentence: its own match and its passage's."""
        whole, own, total = np.zeros(len(self.passages)), np.zeros(len(self.sentences)), 1e-9
        for term in sorted(set(terms(question))):
            each = self.meets(term)
            met = np.zeros(len(self.passages))
            np.maximum.at(met, self.owner, each)
            if met.any():
                weight = math.log(1 + len(met) / ((met ** 3).sum() + 1.5))
                total += weight
                whole += weight * met * np.array([1.15 if counts[term] > 1 else 1 for counts in self.counts])
                own += weight * each * np.array([(each[self.owner == p] > 0).sum() or 1
                                                 for p in range(len(met))])[self.owner] ** -0.35
        whole, own = whole / total, own / total
        vector = self.grams.transform([question]).T
        whole = whole + 0.5 * (self.by_passage @ vector).toarray().ravel()
        own = own + 0.4 * (self.by_sentence @ vector).toarray().ravel()
        score = whole[self.owner] + 0.65 * own
        pattern = wanted(question) or loosely(question)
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
        pattern = wanted(question) or loosely(question)
        return not pattern or bool(pattern.search(answer))

    def focus(self, score):
        top = np.argsort(-score, kind="stable")[:3]
        near = [i for i in top if score[i] >= score[top[0]] - 0.1]
        return " ".join(self.sentences[i] for i in sorted(near, key=lambda i: (self.owner[i] == self.owner[top[0]], i)))

    def reword(self, question, text):
        """The question, with words that the text lacks swapped for the text's own."""
        have, asked, spaced = set(terms(text)), set(terms(question)), f" {' '.join(words(text))} "
        tokens = question.rstrip("?").split()
        for k, token in enumerate(tokens):
            own = terms(token)
            if len(own) != 1 or own[0] in have or k < 2 and tokens[0] != "Who":
                continue
            same = [w for w in dict.fromkeys(words(text)) if w not in STOP and stem(w) not in asked
                    and stem(w) in self.related.get(own[0], ())]
            same += [head for head, meaning in self.entries if own[0] in meaning and f" {head} " in spaced
                     and not set(terms(head)) & asked and head not in same]
            if len(same) == 1:
                tokens[k] = same[0]
        return " ".join(tokens) + "?"

    def settle(self, answer, question, text):
        """Mend the usual slips: the wrong clause's name or date, a description for a name, a lost number."""
        pattern, asked = wanted(question), set(terms(question))
        sentence = next((s for s in self.sentences if s in text and answer.lower() in s.lower()), None)
        if sentence is None:
            return answer
        if pattern:
            clauses = re.split(r"; |, (?:and|but|while) | and (?=is |was |\w+ by )", sentence)
            fits = []
            for clause in clauses:
                found, spaced = set(terms(clause)), f" {' '.join(words(clause))} "
                gloss = set().union(*(meaning for head, meaning in self.entries if f" {head} " in spaced))
                fits.append(sum(max(self.match(t, found), 0.75 * (t in gloss)) for t in sorted(asked)))
            own = [fit for fit, clause in zip(fits, clauses) if answer.lower() in clause.lower()]
            others = [m for m in pattern.findall(clauses[int(np.argmax(fits))]) if m.lower() not in question.lower()]
            if own and max(own) == 0 and max(fits) > 1 and len(others) == 1:
                return " ".join(others[0].split()[-2:]) if pattern is NAME else others[0]
            return answer
        if re.search(r"^which|called|name", question.lower()) and answer[-1].islower() and not NAME.search(answer):
            named = re.search(re.escape(answer) + r"(?:,| called| named) (?:the )?([A-Z]\w+(?: [A-Z]\w+)*)", sentence)
            if named and named.group(1).lower() not in question.lower():
                return named.group(1)
        counted = re.search(r"(\d[\d,.]*\d|\d) " + re.escape(answer), sentence)
        if counted and not YEAR.fullmatch(counted.group(1)) and counted.group(1) not in question \
                and not re.search(r"^which|kind|sort", question.lower()):
            return counted.group(0)
        return answer

    def solve(self, problem):
        score = self.scores(problem)
        order, best = self.ranked(score)
        top = [int(i) for i in np.argsort(-score, kind="stable")]
        first, second = self.focus(score), self.passages[order[0]]
        answers = []
        for context in (first, second):
            reply = self.ask(context, self.reword(problem, context) if context is first else problem)
            answer = self.trim(reply, problem, context)
            self.ctx.log("read", context=context, reply=reply, answer=answer)
            if self.valid(answer, problem, context):
                return self.settle(complete(answer, problem, context), problem, context)
            answers.append((answer, context))
        pattern = wanted(problem) or (YEAR if loosely(problem) is TIME else None)
        if pattern and pattern is not NAME:
            for i in top[:5]:
                for found in pattern.findall(self.sentences[i]):
                    if found.lower() not in words(problem) and (pattern is YEAR or not YEAR.match(found)):
                        return found
        for answer, context in answers:
            if answer and set(terms(answer)) <= set(terms(context)):
                return answer
        return answers[0][0] or answers[1][0] or reply
