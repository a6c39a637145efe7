"""What reaches the voice from text as people and language models write it."""

import itertools
import random
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

import emoanim
from emoanim.speech import numbers
from emoanim.speech.delivery import PLAIN
from emoanim.speech.narrator import Narrator, narrate
from emoanim.speech.phrases import Splitter
from emoanim.timeline.spans import Span
from tests.helpers.voices import Listener

MODEL = emoanim.load()
VOCABULARY = MODEL.vocabulary
TEXTS = {path.stem: path.read_text("utf-8") for path in Path(__file__).with_name("texts").iterdir()}


@pytest.fixture
def voice(monkeypatch):
    return Listener().standing_in(monkeypatch)


def performed(text, **options):
    narrator = Narrator(VOCABULARY, **options)
    return narrate(narrator, narrator.read(text))


def clauses_of(pieces, is_live=True):
    splitter = Splitter(VOCABULARY, is_live)
    return [clause for piece in pieces for clause in splitter.push(piece)] + splitter.finish()


def heard(texts):
    """Leaves out what makes no difference to a voice."""
    return re.sub(r"[\s-]+|\.$", "", "".join(texts).lower())


def acts(speech):
    return [Span(0, 0, act.strengths).mix.removesuffix(":1") for _, act in speech.acts]


def gaps(speech):
    """Returns the length of each silence between sounds."""
    lengths = np.diff(np.flatnonzero(np.abs(speech.samples) > 0.01)) / speech.rate
    return lengths[lengths > 0.05].tolist()


@pytest.mark.filterwarnings("ignore:the face can't act")
@pytest.mark.parametrize("name", sorted(name for name in TEXTS if "." not in name))
def test_a_file_and_a_live_reply_say_what_a_person_would(voice, name):
    performed(TEXTS[name])
    assert heard(voice.texts) == heard(TEXTS[f"{name}.right"])
    voice.texts.clear()
    narrator = Narrator(VOCABULARY)
    for clause in clauses_of(TEXTS[name]):
        for step in narrator.steps(clause):
            narrator.perform(step)
    assert heard(voice.texts) == heard(TEXTS[f"{name}.right"])


@pytest.mark.filterwarnings("error::emoanim.InputWarning")
@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("See https://www.example.com/a_b?c=1. Or not", "See example.com. Or not."),
        ("It is *really* good (for most people).", "It is really good (for most people)."),
        ("I am so *happy* today", "I am so happy today."),
        (
            "This line was\r\nwrapped.\r\n\r\nA title\r\nText",
            "This line was wrapped. A title. Text.",
        ),
        ("| Size | Cost |\n|---|:-:|\n| Big | Low |", "Size, Cost. Big, Low."),
        ("```text\nAll of it.\n```", "All of it."),
        ("> Tom &amp; _Ann_\n---\n- [x] ~~Go~~", "Tom & Ann. Go."),
        ("Fine ¯\\_(ツ)_/¯ thanks (T_T) ^_^", "Fine thanks."),
        ("\x1b[32mHi\x1b[0m Zoe\u0308", "Hi Zo\u00eb."),
        ("Wait. <think>Never closed", "Wait."),
        ('<sub alias="jif">GIF</sub> <say-as interpret-as="digits">12</say-as>', "jif one two."),
        ("I [read|red] it on [v2|version 2].", "I red it on version two."),
        ("[重庆|chóng qìng]的银[行|hang2]", "chong2 qing4的银hang2。"),
        ("大家好 欢迎😊光临（含运费）", "大家好，欢迎，光临（含运费）。"),
        ("好消息！iPhone 15 Pro！", "好消息！ iPhone 十五 Pro！"),
    ],
)
def test_markup_is_left_out_and_ordinary_writing_is_kept(voice, written, said):
    performed(written)
    assert " ".join(voice.texts) == said


@pytest.mark.parametrize(
    "pair",
    [
        "满300-50 > 满三百减五十", "618大促 > 六一八大促", "618元 > 六百一十八元",
        "订单号20250101 > 订单号二零二五零一零一", "2人份 > 两人份", "500ml > 五百毫升",
        "5kg > 五千克", "5000mAh > 五千毫安时", "3× > 三乘", "9元/件 > 九元每件", "¥9.9 > 九块九",
        "19.90元 > 十九块九", "￥3.05 > 三块零五", "9.99元 > 九块九毛九", "119元 > 一百一十九元",
        "只要￥1,299.00 > 只要一千二百九十九元", "$25.50，省15% > 二十五点五美元，省百分之十五",
        "¥2万或100.0元 > 两万元或一百元", "10%-20% > 百分之十到百分之二十",
        "2026-12-28 14:05 > 二零二六年十二月二十八日 十四点零五分",
        "2025年2月2日2点 > 二零二五年二月二日两点",
        "买2个，第2个，共12个 > 买两个，第二个，共十二个",
        "电话13812345678 > 电话幺三八幺二三四五六七八", "验证码4821 > 验证码四八二一",
        "3-5天，-5℃ > 三到五天，零下五摄氏度", "1号100元 > 一号一百元", "1000+好评 > 一千多好评",
        "$1 or $0.05 > one dollar or five cents", "£1.01 > one pound and one penny",
        "$10-$20 > ten to twenty dollars", "$1.5M > one point five million dollars",
        "$5/mo > five dollars per month", "1,000 or 1000 > one thousand or one thousand",
        "the 1990s > the nineteen nineties", "in 3-5 days > in three to five days",
        "-3°C > minus three degrees Celsius", "1 kg, 50% > one kilogram, fifty percent",
        "Jan. 22nd > January twenty second",
        "25/12/2025 > December twenty fifth, twenty twenty five",
        "order #0451 > order number zero four five one", "3×4=12 > three times four equals twelve",
        "555-123-4567 > five five five, one two three, four five six seven", "mp3 > mp three",
    ],
)  # fmt: skip
def test_numbers_are_read_as_a_speaker_would(pair):
    written, said = pair.split(" > ")
    assert numbers.spelt_out(written, numbers.language_of(said, "zh")) == said


PIECES = [
    *"ab 1209,.:!?\n\r[]()（）*_`#|<>~-/$¥%好，。～【】😊",
    *["<think>", "</think>", "```", "```py\n", "https://a.b/c", "](/x)", '<break time="1s"/>'],
    *["[sad:0.5]", "*sighs*", "（微笑）", "(・ω・)ノ", ":)", "&amp;", "Mr. ", "and so on ", "\n- "],
    *["[好|hao3]", "[pause]", "[nod]", "kg", " pm", "th", "元", "2025", "x" * 70, "May "],
]


@pytest.mark.filterwarnings("ignore::emoanim.InputWarning")
@pytest.mark.parametrize("seed", range(4))
def test_any_text_is_read_the_same_however_it_is_cut(voice, seed):
    chance = random.Random(seed)
    for _ in range(40):
        text = "".join(chance.choices(PIECES, k=chance.randrange(40)))
        edges = sorted([0, len(text), *chance.choices(range(len(text) + 1), k=4)])
        clauses = clauses_of([text])
        assert clauses_of(text[a:b] for a, b in itertools.pairwise(edges)) == clauses, text
        assert clauses_of(text) == clauses, text
        narrator = Narrator(VOCABULARY)
        for step in (step for clause in clauses for step in narrator.steps(clause, forgives=True)):
            stretch = narrator.perform(step)
            assert re.search(".*".join(re.escape(w) for w, *_ in stretch.words), stretch.text, re.S)
            times = [0, *(time for _, *pair in stretch.words for time in pair), stretch.seconds]
            assert times == sorted(times), text
    assert voice.texts and not re.search(r"[][\d]", "".join(voice.texts).replace("hao3", ""))


def test_a_live_clause_is_not_held_back_by_what_might_be_markup():
    for clause in "Hello there,", "Hello!", "Really?", "大家好，":
        assert Splitter(VOCABULARY, is_live=True).push(clause) == [clause]


def test_words_are_shown_as_written_with_the_time_of_all_that_is_said(voice):
    speech = performed("## 今日[开心]特价🎉\n**只要¥9.9**，[重庆|chong2 qing4]发货！")
    assert speech.text == "今日特价\n只要¥9.9，重庆发货！"
    assert [word for word, *_ in speech.words] == [*"今日特价只要", "¥9.9，", "重庆", "发", "货！"]
    assert speech.words[6][2] - speech.words[6][1] == pytest.approx(0.24, abs=0.002)
    assert speech.acts[0][0] == speech.words[2][1]
    speech = performed('He said "Go." It cost $3 million at 3:05 pm.')
    assert speech.text == 'He said "Go." It cost $3 million at 3:05 pm.'
    assert [word for word, *_ in speech.words][-3:] == ["$3 million", "at", "3:05 pm."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TEXTS["stage"], ["happy", "laughing", "happy"]),
        (TEXTS["zh_stage"], ["happy"]),
        ("[笑] 好（生气地说）走开（点头）", ["laughing", "neutral", "angry", "nod"]),
        (
            "(sadly) No. *shakes her head* [very excited] Yes *winks*",
            ["sad", "shake", "excited", "wink"],
        ),
        ("【开心】好", ["happy"]),
    ],
)
@pytest.mark.filterwarnings("ignore:the face can't act")
def test_stage_directions_are_acted(voice, text, expected):
    assert acts(performed(text)) == expected


def test_sentences_are_parted_by_short_pauses_and_tags_set_longer_ones(voice):
    for emotion, speed in ("neutral", 1), ("sad", 0.5), ("excited", 2):
        between = gaps(performed(f"[{emotion}] One. Two!\n\nThree?", speed=speed))
        assert len(between) == 2 and all(0.25 <= gap <= 0.5 for gap in between)
    text = 'One. [pause 0.8s] Two [停顿] three. <break time="1500ms"/> Four [停顿2秒][pause:1] five'
    assert gaps(performed(text)) == pytest.approx([0.8, 0.6, 1.5, 3], abs=0.002)


def test_an_emotion_with_no_words_gets_time_of_its_own(voice):
    animation = MODEL.say("Ha. [laughing] [happy] So [look left 2s] good. [laughing 2s] Yes. [sad]")
    lengths = [(*span.strengths, round(span.end - span.start, 1)) for span in animation.spans]
    assert lengths[::2] == [("laughing", 1.5), ("laughing", 2), ("sad", 0.6)]
    assert lengths[1][0] == lengths[3][0] == "happy"
    (look,) = animation.cues
    assert (look.start, look.end - look.start) == pytest.approx(
        (animation.words[2][1], 2), abs=1e-3
    )
    with pytest.warns(emoanim.InputWarning, match=r"no words before \[sad\]"):
        assert [time for time, _ in performed("[happy][sad] Oh").acts] == [0, 0.6]


@pytest.mark.parametrize(
    ("text", "said", "warning"),
    [
        ("See note [1].", "See note.", r"\[1\] is no tag, and is left out"),
        ("[hapy] Hi.", "Hi.", r"Did you mean \[happy\]"),
        ("【开心特价】来了。", "开心特价，来了。", "is no tag, and is spoken"),
        ("Hi [there.", "Hi there.", "opens no tag"),
    ],
)
def test_a_bracket_that_is_no_tag_gets_a_warning(voice, text, said, warning):
    with pytest.warns(emoanim.InputWarning, match=warning):
        performed(text)
    assert voice.texts == [said]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Hi. [pause 60s]", "10 s at most"),
        ("Hi. [happy:7]", "from 0 to 1"),
        ("Hi. [sad Oh.", "no partner"),
        ("好。[重庆|chóngqìng]", "one syllable for each character"),
        ("Hi. Привет", "can't say 'П'"),
        ("🎉 [happy]", "no words"),
    ],
)
def test_a_fault_is_found_before_anything_is_spoken(voice, text, cause):
    with pytest.raises(emoanim.InputError, match=cause):
        performed(text)
    assert not voice.texts


def test_a_sound_is_dropped_in_by_its_name_and_never_by_a_path(voice, tmp_path):
    (folder := tmp_path / "sounds").mkdir()
    for path in folder / "Laugh.wav", tmp_path / "secret.wav":
        soundfile.write(path, np.full(8000, 0.7), 8000)
    speech = performed("One. [sound laugh] Two.", sounds=folder)
    loud = np.flatnonzero(speech.samples > 0.5) / speech.rate
    assert speech.words[0][1] < loud[0] < loud[-1] < speech.words[1][1]
    assert np.ptp(loud) == pytest.approx(1, abs=0.01)
    for name in "../secret", "../secret.wav", "/etc/passwd":
        with pytest.raises(emoanim.InputError, match="there is no sound called"):
            performed(f"One. [sound {name}]", sounds=folder)


def test_the_voice_follows_tags_timelines_and_live_emotions(voice):
    performed("One. [happy] Two, [sad] three. [happy:0.5] Four. [neutral] Five [happy] more.")
    plain, happy, sad, half, mixed = voice.deliveries
    assert plain == PLAIN and min(happy) > 0 > max(sad) and 0 < mixed.semitones < happy.semitones
    assert half == pytest.approx(np.array(happy) / 2)
    voice.deliveries.clear()
    MODEL.say("First one. Second one.", "happy, sad")
    MODEL.say("First one. Second one.", "0-1 happy, 1-1.5 sad", speed=2)
    reply = emoanim.Reply(MODEL, "happy")
    list(reply.push("First one. "))
    reply.stream.feed(emotion="sad")
    list(reply.push("Second one. "))
    faster = [one._replace(log_pace=one.log_pace + 1) for one in (happy, sad)]
    np.testing.assert_allclose(voice.deliveries, [happy, sad, *faster, happy, sad])


def test_speech_past_a_limit_is_refused_before_the_rest_is_spoken(voice):
    with pytest.raises(emoanim.InputError, match="limit of 15 seconds"):
        MODEL.say("One. [pause 10s] Two. [pause 10s] Three.", max_seconds=15)
    assert voice.texts == ["One.", "Two."]


def test_the_commands_take_a_scripts_file_a_speed_and_sounds(voice, cli, tmp_path):
    (script := tmp_path / "a.txt").write_bytes("\ufeff好\r\n[音效 ha]".encode())
    soundfile.write(tmp_path / "ha.wav", np.full(800, 0.7), 8000)
    flags = "--sounds", tmp_path, "--speed", "2"
    assert cli("animate", "--text", script, "-o", tmp_path / "a.json", *flags)[0] == 0
    (table := tmp_path / "a.csv").write_text(
        'text,speed,voice\na.txt,"0,5",zm_yunxi\nHi,,\nb.txt,,'
    )
    status, printed = cli("batch", table, "-o", tmp_path / "out", *flags)
    assert status == 2 and "1 of 3 jobs failed" in printed and "b.txt" in printed
    assert voice.texts == ["好。", "好。", "Hi."] and "zm_yunxi" in voice.names
    assert [delivery.log_pace for delivery in voice.deliveries] == [1, -1, 1]
    for wrong, cause in (("typo.txt",), "typo.txt"), (("Hi", "--speed", "5"), "from 0.5 to 2"):
        status, printed = cli("animate", "--text", *wrong, "-o", tmp_path / "a.json")
        assert status == 2 and cause in printed
