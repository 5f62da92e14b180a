"""Values and questions as people type them, on any keyboard."""

import pytest

from threadkeep.bot.definition import FactRule
from threadkeep.memory.capture import capture
from threadkeep.search.terms import terms

RULES = {"phone": FactRule(kind="phone"), "order_id": FactRule(pattern=r"ORD-\d{4}"), "email": FactRule(kind="email")}
FAQS = {
    "hi": {
        "वापसी": "आप 30 दिनों के भीतर सामान वापस कर सकते हैं।",
        "डिलीवरी": "डिलीवरी में तीन से पाँच दिन लगते हैं।",
        "भुगतान": "हम कार्ड और नकद स्वीकार करते हैं।",
    },
    "ja": {
        "返品": "商品は30日以内に返品できます。",
        "配送": "配送には3日から5日かかります。",
        "支払い": "カードが使えます。",
    },
}


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("+1 (202) 555\u20110123", ["+1 (202) 555-0123"]),
        ("+49 30 / 123 456 78", ["+49 30 / 123 456 78"]),
        ("030 / 123 456 78", ["030 / 123 456 78"]),
        ("\u202a+1\u00a0202–555–0123\u202c", ["+1 202-555-0123"]),
        ("+٩٧١ ٥٠ ١٢٣ ٤٥٦٧", ["+971 50 123 4567"]),
        ("+९१ ९८७६५ ४३२१०", ["+91 98765 43210"]),
        ("電話は０３ー１２３４ー５６７８です", ["03-1234-5678"]),
        ("202-555-0123 / 202-555-0124", ["202-555-0123", "202-555-0124"]),
        ("1234 5678 9012 3456 7890", []),
        ("12/03/2024", []),
    ],
)
def test_a_phone_number_is_taken_whole_or_not_at_all(typed, values):
    assert sorted(capture(RULES, typed, question="What is your phone number?").get("phone", ())) == values


def test_a_value_is_found_in_a_script_without_spaces():
    assert capture(RULES, "我的订单是ＯＲＤ－４４７１邮箱是li@example.cn谢谢") == {
        "order_id": ("ORD-4471",),
        "email": ("li@example.cn",),
    }


@pytest.mark.parametrize(
    ("one", "other"), [("envío", "ENVIO"), ("cafe\u0301", "café"), ("الطَّلَب", "طلب"), ("доставки", "доставка")]
)
def test_a_word_is_the_same_however_it_is_typed(one, other):
    assert terms(one) == terms(other)


def test_a_vowel_mark_is_part_of_its_word():
    assert len(terms("डिलीवरी")) == 1
    assert terms("दिन") != terms("दान")
    assert set(terms("คืนสินค้า")) < set(terms("ฉันต้องการคืนสินค้าครับ"))


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("language", "covered", "off_topic"),
    [
        ("hi", "डिलीवरी में कितने दिन लगते हैं?", ["आज मौसम कैसा है?", "भारत के प्रधानमंत्री कौन हैं?"]),
        ("ja", "配送には何日かかりますか？", ["今日の天気はどうですか？", "日本の首相は誰ですか？"]),
    ],
)
async def test_a_question_finds_its_article_and_an_off_topic_reply_cites_none(
    open_bot, write_bot, model, declared, language, covered, off_topic
):
    articles = {f"{n}.md": f"# {title}\n{text}" for n, (title, text) in enumerate(FAQS[language].items())}
    toml = f'name = "FAQ"\nlanguages = ["{language}"]' if declared else 'name = "FAQ"'
    chat = await (await open_bot(write_bot(toml, articles=articles))).start("ada")
    assert (await chat.preview(covered)).sources[0].file == "1.md"
    model.respond = lambda _: {"hi": "माफ़ कीजिए, हम यह नहीं जानते हैं।", "ja": "すみません、わかりません。"}[language]
    assert [(await chat.send(text)).reply.sources for text in off_topic] == [(), ()]
