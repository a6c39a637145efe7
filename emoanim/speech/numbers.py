"""Numbers, prices, dates, times and units, as they are read aloud in English and Chinese.

WeTextProcessing spells the numbers. The rules here find each expression, so that a subtitle can
show it as it was written, and cover what that library lacks or misreads.
"""

import functools
from collections.abc import Callable, Iterable

import regex

from emoanim.errors import needs_extra

Reading = tuple[int, int, str]  # A stretch of text's start and end, and what is said for it.
# Each pattern has its reading, or a function of its groups. The first that matches is used.
_Rules = dict[str, str | Callable[..., str]]
# Full-width forms become ASCII, each in its own place. The comma stays, since it parts numbers.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) != "，"}
_NARROW |= str.maketrans("￥−–〜", "¥--~")
_N = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
_CLOCK = r"(?:[01]?\d|2[0-4]):[0-5]\d(?!\d)"
_MOST_DIGITS = 12  # A longer number is read digit by digit.


def readings(text: str, language: str) -> list[Reading]:
    """Returns the stretches of `text` that aren't said as they are written, in order.

    Args:
        language: "en" or "zh".
    """
    any_rule, rules = _compiled(language)
    found, narrow = list[Reading](), text.translate(_NARROW)
    for place in any_rule.finditer(narrow):
        match, read = next((m, read) for p, read in rules if (m := p.match(narrow, place.start())))
        said = read if isinstance(read, str) else read(*match.groups())
        found.append((match.start(), match.end(), said))
    return found


def spelt_out(text: str, language: str) -> str:
    """Returns `text` with its numbers written as the words that are said."""
    return rewritten(text, readings(text, language))[0]


def rewritten(text: str, changes: list[Reading]) -> tuple[str, list[int]]:
    """Applies readings. It also returns where each of the text's characters is in the result."""
    result, places = "", list[int]()
    for start, end, said in [*changes, (len(text), len(text), "")]:
        for piece, length in (text[len(places) : start], 0), (said, end - start):
            if regex.fullmatch(r"[\p{Latin}\d]{2}", result[-1:] + piece[:1]):
                result += " "  # As in "mp three".
            places += [len(result)] * length or range(len(result), len(result) + len(piece))
            result += piece
    return result, places


def language_of(text: str, otherwise: str) -> str:
    """Tells the language of a sentence's numbers. Names such as "iPhone Pro" count for neither."""
    english = len(regex.findall(r"(?<![\p{Latin}\d])[a-z]{2,}(?![\p{Latin}\d])", text))
    chinese = len(regex.findall(r"\p{Han}", text))
    return otherwise if english == chinese else "en" if english > chinese else "zh"


@functools.cache
def _compiled(language: str) -> tuple[regex.Pattern, list[tuple[regex.Pattern, str | Callable]]]:
    rules = {"en": _ENGLISH, "zh": _CHINESE}[language]
    compiled = functools.partial(regex.compile, flags=regex.ASCII)
    return compiled("|".join(rules)), [(compiled(rule), read) for rule, read in rules.items()]


def _normalised(expression: str, language: str) -> str:
    with needs_extra("speech"):  # The `transcript` extra has it too.
        import wetext

    return wetext.normalize(expression, lang=language)


def _any_of(words: Iterable[str]) -> str:
    return "|".join(sorted(map(regex.escape, words), key=len, reverse=True))


# English

_DIGIT_NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_MONTHS = "January February March April May June July August September October November December"
_MONTH = rf"\b({_MONTHS.replace(' ', '|')}|(?:Jan|Feb|Mar|Apr|Ju[nl]|Aug|Sept?|Oct|Nov|Dec)\.?)"
_DAY, _YEAR = r"(3[01]|[12]\d|0?[1-9])", r"((?:1\d|20)\d\d)(?!\d)"
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "¥": ("yuan", "yuan", "", ""),
}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_SUM = rf"({_N})((?i:k|m|bn?)\b| (?:thousand|[mb]illion|trillion)\b)?"
_UNITS = "kg mg g ml km/h km cm mm ft oz lbs mph min ms GB MB TB GHz MHz Hz kW °C °F ℃ ℉"
_MORE_UNITS = {"mAh": "milliamp hour", "mL": "milliliter", "L": "liter", "m": "meter"}
_MORE_UNITS |= {"W": "watt", "V": "volt", "lb": "pound", "h": "hour", "s": "second", "°": "degree"}
_SIGNS = {"+": "plus", "×": "times", "*": "times", "x": "times", "÷": "divided by", "=": "equals"}
_SIGNS |= {"<": "is less than", ">": "is greater than", "≈": "is about"}


def _english(expression: str) -> str:
    said = _normalised(expression, "en").replace(" o ", " oh ")
    return regex.sub("^thousand", "one thousand", said)


def _english_digits(number: str) -> str:
    groups = regex.findall(r"\d+", number)
    return ", ".join(" ".join(_DIGIT_NAMES[int(digit)] for digit in group) for group in groups)


def _english_amount(number: str) -> str:
    whole, _, decimals = number.replace(",", "").partition(".")
    said = _english_digits(whole) if len(whole) > _MOST_DIGITS else _english(f"{int(whole):,}")
    return f"{said} point {_english_digits(decimals)}" if decimals else said


def _english_date(month: str, day: str, year: str | None) -> str:
    names = _MONTHS.split()
    if month.isdigit() and int(month) > len(names):  # Only then is the day taken to come first.
        month, day = day, month
    if month.isdigit() and int(month) > len(names):
        return " ".join(map(_english_amount, (day, month, year or "0")))
    named = (name for name in names if name.startswith(month[:3]))
    ending = "th" if 10 < int(day) < 14 else {"1": "st", "2": "nd", "3": "rd"}.get(day[-1], "th")
    date = f"{next(named, None) or names[int(month) - 1]} {_english(f'{int(day)}{ending}')}"
    return f"{date}, {_english(year)}" if year else date


def _english_price(symbol: str, *sums: str | None) -> str:
    """Reads one sum, or a range of two. Each is a number and its scale, such as "k"."""
    one, many, one_cent, many_cents = _CURRENCIES[symbol]
    amounts = [(number, (scale or "").strip()) for number, scale in (sums[:2], sums[2:]) if number]
    whole, _, cents = amounts[0][0].replace(",", "").partition(".")
    if amounts[1:] or amounts[0][1] or len(cents) > 2 or (cents.strip("0") and not one_cent):
        said = (f"{_english_amount(n)} {_SCALES.get(s.lower(), s)}".strip() for n, s in amounts)
        return f"{' to '.join(said)} {many}"
    parts = (whole, one, many), (cents.ljust(2, "0"), one_cent, many_cents)
    counts = [(digits.lstrip("0"), *names) for digits, *names in parts if digits.strip("0")]
    said = (f"{_english_amount(n)} {names[n != '1']}" for n, *names in counts)
    return " and ".join(said) or f"zero {many}"


def _english_measure(number: str, unit: str) -> str:
    unit = unit.replace("℃", "°C").replace("℉", "°F")
    if unit in _MORE_UNITS:
        return f"{_english_amount(number)} {_MORE_UNITS[unit]}{'s' * (number != '1')}"
    name = _english(f"{1 if number == '1' else 2}{unit}").partition(" ")[2]
    return f"{_english_amount(number)} {name}"


_ENGLISH: _Rules = {
    rf"{_YEAR}[-/]{_DAY}[-/]{_DAY}(?!\d)": lambda y, m, d: _english_date(m, d, y),
    rf"{_DAY}/{_DAY}/{_YEAR}": _english_date,
    rf"{_MONTH} {_DAY}(?:st|nd|rd|th)?\b(?![.:]\d)(?:,? {_YEAR})?": _english_date,
    rf"(?:US)?([$€£¥]) ?{_SUM}(?:(?:[-~][$€£¥]?| [-~] [$€£¥]){_SUM})?": _english_price,
    r"((?:1[0-2]|0?[1-9])(?::[0-5]\d)?) ?(?i:([ap])(?:m\b|\.m\b(?:\.(?= (?-i:[a-z])))?))": (
        lambda time, half: _english(f"{time}{half.lower()}m")
    ),
    f"({_CLOCK})": _english,
    r"((?:\+\d{1,3}[ -])?(?:\(\d{3}\) ?|\d{3}[-.]|1-\d{3}-)\d{3}[-.]\d{4})(?!\d)": _english_digits,
    r"(?<=(?:#|\b(?i:order|code|pin|id|zip|ext\.?|number|account)(?: is|:)? ))(\d{4,})": (
        _english_digits
    ),
    r"(0\d+|\d{8,})": _english_digits,
    r"#(?=\d)": "number",
    r"24/7\b": "twenty-four seven",
    r"(\d+(?:\.\d+){2,})": lambda code: " point ".join(map(_english_amount, code.split("."))),
    r"((?:1\d|20)\d0|(?<=['’]|\b(?:the|my|your|his|her|their|early|late) )[2-9]0)'?s\b": (
        lambda year: regex.sub("y$", "ie", _english(year)) + "s"
    ),
    r"([1-9]\d{0,5}(?:st|nd|rd|th)\b|[1-9]\d?/[1-9]\d?(?![\d/])|[½¼¾⅓⅔])": _english,
    rf"({_N}) ?({_any_of([*_UNITS.split(), *_MORE_UNITS])})(?![a-zA-Z\d'’])": _english_measure,
    rf"({_N}) ?%": lambda number: f"{_english_amount(number)} percent",
    r"((?:1[7-9]|20)\d\d|(?<=\b(?i:in|since|year) )1[1-6]\d\d|1080(?=p))(?![.,]?\d)": _english,
    f"({_N})": _english_amount,
    r"(?<![\w.])\.(\d+)": lambda decimals: f"point {_english_digits(decimals)}",
    r"(?<=\d ?)-(?= ?\d[-+×*\d. ]{0,30}=)|(?<![\w%])-(?=\d)": "minus",
    r"(?<=\d(?:%| ?[ap]m)?)[-~:](?=\d)": "to",
    r"~(?=[\d$€£¥])": "about",
    rf"(?<=\d ?)({_any_of(_SIGNS)})(?= ?[-\d])|(?<=\d)([+x×])(?!\w)": (
        lambda between, after: _SIGNS[between or after]
    ),
    r"(?<=\d[a-zA-Z]{0,3})/(?=[a-z]{2})": "per",
    r"(?<=\d/)(mo|yr|hr)\b": {"mo": "month", "yr": "year", "hr": "hour"}.__getitem__,
    r"\bvs\b\.?": "versus",
}

# Chinese

_MONEY = {"¥": "元", "$": "美元", "€": "欧元", "£": "英镑"}
# Before one of these, a number is a quantity, and 2 is 两.
_COUNTED = (
    "[个位只件次天点元块毛张本条台种名岁周倍斤份杯瓶双套万亿千百人盒包袋箱款片支家场遍米克升吨秒]"
    "|年(?!级)|小时|分钟|公[里斤]|[厘毫][米升克]|[美欧]元|英镑|星期"
)
_MEASURES = {
    "kg": "千克", "g": "克", "mg": "毫克", "ml": "毫升", "mL": "毫升", "ML": "毫升", "L": "升",
    "KG": "千克", "km": "公里", "km/h": "公里每小时", "m": "米", "cm": "厘米", "CM": "厘米",
    "mm": "毫米", "m²": "平方米", "㎡": "平方米", "mAh": "毫安时", "mah": "毫安时", "W": "瓦",
    "kW": "千瓦", "V": "伏", "Hz": "赫兹", "dB": "分贝", "h": "小时", "min": "分钟", "s": "秒",
    "ms": "毫秒", "w": "万", "kcal": "千卡", "℃": "摄氏度", "°C": "摄氏度", "°": "度",
}  # fmt: skip
_OPERATORS = {"+": "加", "×": "乘", "*": "乘", "x": "乘", "÷": "除以", "=": "等于", "&": "和"}
_OPERATORS |= {"<": "小于", ">": "大于", "≈": "约等于", ":": "比"}
_NO_QUANTITY = rf"(?![\d.%a-zA-Z]|多|{_COUNTED})"


def _chinese(expression: str) -> str:
    return _normalised(expression, "zh")


def _chinese_digits(number: str, one: str = "一") -> str:
    return "".join(f"零{one}二三四五六七八九"[int(digit)] for digit in number if digit.isdigit())


def _chinese_amount(number: str, is_counted: bool = False) -> str:
    whole, _, decimals = number.replace(",", "").replace("，", "").partition(".")
    if len(whole) == 1 or len(whole) > _MOST_DIGITS:
        said = "两" if is_counted and number == "2" else _chinese_digits(whole)
    else:  # Without a unit, the library takes 119 for a telephone number.
        said = _chinese(f"{int(whole)}元")[:-1]
    return f"{said}点{_chinese_digits(decimals)}" if decimals else said


def _chinese_price(number: str, scale: str = "", currency: str = "元") -> str:
    """Reads a price as a seller would: 9.90元 is 九块九."""
    whole, _, cents = number.partition(".")
    cents = cents.rstrip("0")
    if scale or currency != "元" or whole == "0" or len(cents) not in (1, 2):
        return _chinese_amount(f"{whole}.{cents}".rstrip("."), True) + scale + currency
    between = "毛" * (len(cents) == 2 and cents[0] != "0")
    return f"{_chinese_amount(whole, True)}块{between.join(_chinese_digits(cents))}"


_CHINESE: _Rules = {
    r"((?:19|20)\d\d[-/.](?:1[0-2]|0?[1-9])[-/.](?:3[01]|[12]\d|0?[1-9]))(?!\d)": _chinese,
    r"((?:1\d|20)\d\d)(?=(?:[-~至到]\d{4})?年|款)": _chinese_digits,
    r"(1[3-9]\d[- ]?\d{4}[- ]?\d{4}|\d{3,4}-\d{3,4}-\d{4}|0\d{2,3}-?\d{7,8})(?!\d)"
    rf"|(?<=(?:电话|热线|拨打|致电|手机号)码?[是为:]? ?)(\d{{3,}}){_NO_QUANTITY}": (
        lambda whole, named: _chinese_digits(whole or named, "幺")
    ),
    rf"(?<=(?:(?<!\d)号|码|房间|航班|ID)[是为:]? ?[A-Z]{{0,3}})(\d{{3,}}){_NO_QUANTITY}": (
        _chinese_digits
    ),
    rf"(\d{{3,4}}(?=号?房|室)|(?:618|520|315|985|211|996|0\d\d+|\d{{9,}}){_NO_QUANTITY})"
    r"(?<![满减省价要]\d{3})": _chinese_digits,
    rf"([¥$€£]) ?({_N})[-~][¥$€£]?({_N})([万亿]?)元?": lambda symbol, low, high, scale: (
        f"{_chinese_amount(low, True)}到{_chinese_price(high, scale, _MONEY[symbol])}"
    ),
    rf"([¥$€£]) ?(\d，\d{{3}}(?!\d)|{_N})([万亿]?)元?": (
        lambda symbol, number, scale: _chinese_price(number, scale, _MONEY[symbol])
    ),
    rf"(\d，\d{{3}}|{_N}) ?元|(\d+\.\d+)块": lambda first, other: _chinese_price(first or other),
    rf"(?<!比分[是为]?)({_CLOCK}(?::[0-5]\d)?)": _chinese,
    r"(\d+(?:\.\d+){2,})": lambda code: "点".join(map(_chinese_amount, code.split("."))),
    rf"({_N})([-~]{_N})? ?%": lambda low, high: (
        f"百分之{_chinese_amount(low)}" + (f"到{_chinese_amount(high[1:])}" if high else "")
    ),
    r"([1-9]\d?/[1-9]\d?)(?![\d/])": _chinese,
    rf"({_N}) ?({_any_of(_MEASURES)})(?![a-wyzA-Z])": (
        lambda number, unit: _chinese_amount(number, unit != "℃") + _MEASURES[unit]
    ),
    r"(\d*[1-9]0+)\+(?! ?\d)": lambda number: f"{_chinese_amount(number)}多",
    rf"(?<!第 ?)2(?= ?(?:{_COUNTED}))": "两",
    f"({_N})": _chinese_amount,
    rf"(?<![\d℃C度%])-(?={_N} ?(?:℃|°C|度|[~到至]-?{_N}(?:℃|°C|度)))": "零下",
    r"(?<=满 ?[\d.]{1,9}元? ?)-|(?<=\d ?)-(?= ?\d[-+×*\d. ]{0,30}=)": "减",
    r"(?<=\d(?:[%℃元点岁月日号年]|[a-zA-Z]{1,3})? ?)[-~](?= ?[-\d¥])": "到",
    r"(?<=(?:周|星期).)[-~](?=周|星期)": "到",
    r"(?<![a-zA-Z])-(?=\d)": "负",
    r"(?i:no\.)(?=\d)": "第",
    r"(?<=\d[^\s\d，。]{0,3})/(?=[一-鿿])": "每",
    r"([+×÷=≈&])|(?<=\d ?)([*x<>:])(?= ?\d)": lambda sign, other: _OPERATORS[sign or other],
}
