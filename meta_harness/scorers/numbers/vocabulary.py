"""The words that change what a number means. Any other word is taken to leave it as it is."""

import re


def _by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in spellings.items() for word in words.split()}


def _any_of(spaced: str, unspaced: str) -> str:
    """A pattern for whole words, and for those of scripts that put no space between words."""
    return rf"(?:(?<!\w)(?:{spaced})(?!\w)|{unspaced})"


MINUS = r"(?i:minus|negative|menos|moins|meno|минус) |负|負|零下|マイナス|마이너스 ?"
PERCENT = r"%|(?i:per ?cent|pct|prozent|pour ?cent|por ?ci?ento|процент\w*)(?!\w)|パーセント|퍼센트"
CURRENCY = r"(?:[A-Z]{1,2})?¤|(?:Rs|Rp|RM|USD|EUR|GBP|INR|CHF|JPY|CNY|CAD|AUD)\.?"
"""`notation` writes every currency sign as ¤."""

SCALES = _by_spelling(
    {
        "12": "dozen dozens",
        "1e2": "hundred hundreds 百",
        "1e3": "thousand thousands tausend mil mille тыс тысяч тысячи тысяча हजार हज़ार ألف 千 천",
        "1e4": "万 萬 만",
        "1e5": "lakh lakhs लाख",
        "1e6": "million millions mn mln mio millionen millón millones milhão milhões milioni milione"
        " млн миллион миллиона миллионов مليون",
        "1e7": "crore crores करोड़",
        "1e8": "亿 億 억",
        "1e9": "billion billions bn mrd milliard milliards milliarde milliarden miliardi"
        " млрд миллиард миллиарда миллиардов مليار",
        "1e12": "trillion trillions 兆",
        "1e15": "quadrillion",
    }
)
MONEY_SCALES = {"k": "1e3", "m": "1e6", "mm": "1e6", "b": "1e9", "t": "1e12"}
"""After a sum of money, as in $4m. Without a currency, only an attached k is a scale."""

UNITS = _by_spelling(
    {
        "mm": "mm millimeter millimeters millimetre millimetres",
        "cm": "cm centimeter centimeters centimetre centimetres",
        "m": "m meter meters metre metres",
        "km": "km kilometer kilometers kilometre kilometres",
        "in": "inch inches",
        "ft": "ft foot feet",
        "yd": "yd yard yards",
        "mi": "mi mile miles mph",
        "mg": "mg milligram milligrams",
        "g": "g gram grams",
        "kg": "kg kilogram kilograms kilos",
        "oz": "oz ounce ounces",
        "lb": "lb lbs pound pounds",
        "ml": "ml mL milliliter milliliters millilitre millilitres",
        "l": "l L liter liters litre litres",
        "ms": "ms millisecond milliseconds",
        "s": "s sec secs second seconds",
        "min": "min mins minute minutes",
        "h": "h hr hrs hour hours",
        "day": "day days",
        "week": "week weeks",
        "month": "month months",
        "year": "yr yrs year years",
        "cent": "cent cents ¢",
        "dollar": "dollar dollars",
        "euro": "euro euros",
        "am": "am AM",
        "pm": "pm PM",
        "degree": "° degree degrees",
        "radian": "rad radian radians",
        "": "st nd rd th kr K N J W V A Hz kHz MHz GHz Pa kPa kJ kW kWh KB kB MB GB TB nm px mol",
    }
)
"""Two amounts in different units of this table are different. Those under "" are only passed over."""

FUNCTIONS = frozenset(
    re.findall(r"\w+", "sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh log ln exp sqrt pi")
)

CONJUNCTION = _any_of("and|or|und|oder|et|ou|и|или", "或者|或|和|または")

ALTERNATIVE = re.compile(_any_of("or|either|oder|ou|или|या|أو", "或|还是|または|또는|혹은"), re.I)
"""These offer a second answer."""

DENIAL_BEFORE = re.compile(
    _any_of(
        r"not|\w+n't|cannot|never|no|neither|nor|except|doubt|unlikely"
        r"|nicht|kein\w*|pas|não|non|niet|nie|не|ليس\w*|değil|tidak|bukan|không",
        "不是|不等于|不为|不会|不可能|并非|没有|ไม่",
    ),
    re.I,
)
"""Anywhere in the clause before a number, these deny it."""

DENIAL_AFTER = re.compile(
    _any_of(
        r"(?:is|was|be) (?:not|too)|isn't|wasn't|can't be|cannot be|wrong|incorrect|falsch|faux|değil",
        "ではな|ではあり|じゃな|아니|아닙|不对|不是|नहीं|নয়",
    ),
    re.I,
)

_NUMBER_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
)
_PARTS = (
    "half|halves|thirds?|fourths?|fifths?|sixths?|sevenths?|eighths?|ninths?|tenths?|(?:hundred|thousand)ths?"
)

MODIFIER_BEFORE = re.compile(
    _any_of(
        "than|than or equal to|at least|at most|over|under|above|below|beyond|up to|almost|nearly|exceed(?:s|ing)?"
        "|between|zwischen|entre|между"
        f"|twice|double|triple|times|plus|minus|point|divided by|(?:{_NUMBER_WORDS})(?: to)?|{_PARTS}"
        f"|(?:{_PARTS}|quarter|root|square|cube|log|logarithm|power|multiple|reciprocal|percent|excess|short) of"
        "|als|über|unter|mindestens|höchstens|bis zu|(?:plus|moins|más|menos|mais) (?:de|que)|(?:più|meno) di"
        "|au moins|au plus|al menos|pelo menos|almeno|hasta|более|менее|больше|меньше|чем|(?:أكثر|أقل) من",
        "大于|小于|多于|少于|高于|低于|[大小]于等于|超过|不到|不足|至少|至多|最多|少なくとも|分之|分の|根号",
    )
    + r"[\s:]*(?:(?:about|around|approximately|roughly) )?$",
    re.I,
)
"""Just before a number, these make it a bound or part of a calculation."""

MODIFIER_AFTER = re.compile(
    r"\s*(?:"
    + _any_of(
        f"squared|cubed|factorial|plus|minus|point|divided by|to the \\w*(?:power|th)|below zero|ish|{_PARTS}"
        f"|(?:to|out of|over|times) (?:{_NUMBER_WORDS})|\\w+illi(?:on|ard)\\w*",
        "多|余|半|割|[十百千万亿](?![克米瓦卡焦])|[あか]ら",
    )
    + r"|(?:\w+ )?"
    + _any_of(
        f"and (?:(?:a|{_NUMBER_WORDS})[ -](?:{_PARTS}|quarters?)|{_NUMBER_WORDS}|up|above|over|more|under|below)"
        r"|at (?:least|most)(?=\W*$)",
        "से (?:अधिक|कम|ज़्यादा)",
    )
    + r"|\w{0,2} ?(?:以上|以下|未満|より|이상|이하|미만|초과))",
    re.I,
)
"""Just after a number, these do the same."""

LINK = re.compile(
    _any_of("is|are|was|were|be|equals|equal to|gets?|gives|has|have", "是|为|等于|は")
    + r"[\s:]*(?:(?:about|approximately|a total of) )?$",
    re.I,
)
"""In a sentence with several numbers, these introduce its result."""

RETRACTION = re.compile(r"\b(?:wait[,.!]|no,|(?:is|was|'s) (?:wrong|incorrect)|correction|my mistake)", re.I)
DOUBT = re.compile(
    r"\b(?:or|either|maybe|perhaps|possibly|probably|might|could|if|unless|otherwise|alternatively|also"
    r"|but|however|actually|rather|instead|wait|no|not|wrong|sorry)\b",
    re.I,
)
"""A remark with one of these and a number of its own offers a second answer."""
