"""People's text is shown as typed, and a model's loses no character."""

import random

import pytest
from playwright.async_api import expect

from tests.pages.driving import assert_accessible, button, replies, token_for

pytestmark = pytest.mark.asyncio(loop_scope="session")

AS_WRITTEN = [
    *("5*2 + 3*4 = 22", "x**2 + y**2", "__init__ and _private and a_b_c", "5~10 or 20~30", "~5 to ~10"),
    *("(a+b)*(c+d)*(e+f)", "2 * 3 * 4", "f(*args, **kwargs)", "*.py or *.js", "a *= 2; b *= 3", "/* note */"),
    *(
        r"C:\*.txt, \\host\share, \d+\.\d+",
        "&lt; is <, &copy; and R&D",
        "a[i](x) and ![b](c)",
        "[1]: https://a.example",
    ),
    *("$5 or $10", "$5-$10", "between $5 and 10$", "$HOME/$USER", "$$ or $$$", "> 5 is large", "+ 30", "<b>x</b>"),
    *("it`s John`s", "_id or _rev", "my_var_ and x._y_", "_config_.yml", "Name: ____", "ملف_جديد_ هنا", "a<br>b"),
]
MEANT = {
    "**Bold**, *slanted*, ***both*** and ~~struck~~": ["Bold", "slanted", "both", "both", "struck"],
    "**5*2 = 10** and (**$5**)": ["5*2 = 10", "$5"],
    "**Note:** *a **b** `c*` d*": ["Note:", "a b c* d", "b"],
    "这是**重点**内容": ["重点"],
    "It is _very_ (_très_) good. _Note: read this._ __Two words__": ["very", "très", "Note: read this.", "Two words"],
}
RENDER = """async texts => {
    const { markdown } = await import("./static/shared/markdown.js");
    return texts.map(markdown).map(it => ({
        text: it.textContent.trim(),
        marked: [...it.querySelectorAll("strong, em, del")].map(each => each.textContent),
        numbers: [...it.querySelectorAll("li")].map(each => each.value),
        formulas: it.querySelectorAll(".formula").length,
        cells: [...it.querySelectorAll(".cell")].map(cell => [...cell.childNodes].map(
            part => part.nodeName === "BR" ? "\\n" : part.dataset?.tex ?? part.textContent).join("")),
    }));
}"""
SEARCHES_FROM_A_BRACKET = r"""async text => {
    const { toHtml } = await import("./static/shared/syntax.js");
    const { exec } = RegExp.prototype;
    let searches = 0;
    RegExp.prototype.exec = function (rest) {
        searches += this.source.slice(0, 5).includes("!?\\[") && (this.global || rest[0] === "[");
        return exec.call(this, rest);
    };
    toHtml(text);
    RegExp.prototype.exec = exec;
    return searches;
}"""
LESSON = r"""So $x^2 = 4$ and \(f'(x) = 2x\), for $5 or $10.
$$
\frac{a}{b}
- \sqrt{c}
$$
This is $\notacommand$, and this wraps: $a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r$.
This cannot: $\sqrt{a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r}$.
\begin{align}
2x + 1 &= 5 \\
x &= 2
\end{align}

```python
def total(items): return sum(item.price * item.quantity for item in items if item.in_stock)  # one long line
```

| Plan | Each month | Each year | Seats | Storage | Support | Uptime |
|---|---|---|---|---|---|---|
| Professional | 199.499 | 1,999,499.00 | 25,000 | 1,024 GB | Priority | 99.999% |
"""


async def test_markdown_keeps_every_character_that_is_not_plainly_formatting(visit, server):
    page, dice = await visit(server.url), random.Random(13)
    operands, signs = ["5", "20", "x", "3.5", "(a+b)", "n_1", "y²"], ["*", "**", " * ", "~", "_", " + ", "^", "__"]
    sums = [
        dice.choice(operands) + "".join(dice.choice(signs) + dice.choice(operands) for _ in range(5))
        for _ in range(300)
    ]
    assert [each["text"] for each in await page.evaluate(RENDER, AS_WRITTEN + sums)] == AS_WRITTEN + sums
    assert not any(each["formulas"] for each in await page.evaluate(RENDER, AS_WRITTEN))
    assert [each["marked"] for each in await page.evaluate(RENDER, list(MEANT))] == list(MEANT.values())
    formulas = ["$5 = ab$", "the $n$th", "$a_1 * b_2 * c$", r"\[a \\[2pt] b\]", r"$$\text{\$5}$$"]
    formulas += ["So:\n\\begin{align*}\na &= b \\\\\n- c &= d\n\\end{align*}", r"A = \begin{pmatrix}1\end{pmatrix}."]
    assert [each["formulas"] for each in await page.evaluate(RENDER, formulas)] == [1] * len(formulas)
    steps, table = await page.evaluate(RENDER, ["2. two\n7. seven", "| a | b |\n|---|---|\n| 1 | 2 | last |"])
    assert (steps["numbers"], "last" in table["text"]) == ([2, 7], True)


async def test_a_cell_can_hold_bars_and_line_breaks(visit, server):
    rows = {
        "| $|x|$ | $P(A | B)$ |": ["|x|", "P(A | B)"],
        r"|\(|x|\)|`a || b`|": ["|x|", "a || b"],
        r"| $\|v\| = |x|$ | b |": [r"\|v\| = |x|", "b"],
        "| |x| | P(A|B) |": ["|x|", "P(A|B)"],
        "|$5|$10|": ["$5", "$10"],
        r"| a \| b | $5 or 6$ |": ["a | b", "$5 or 6$"],
        "| one<br>two<BR />three | `<br>` |": ["one\ntwo\nthree", "<br>"],
    }
    page = await visit(server.url)
    tables = await page.evaluate(RENDER, [f"Look:\n{row}\n|---|---|\n{row}\n\nThe end." for row in rows])
    assert [each["cells"] for each in tables] == [cells * 2 for cells in rows.values()]
    assert all(each["text"].endswith("\nThe end.") for each in tables)


async def test_no_reply_breaks_the_parser_or_sends_it_searching_to_the_end_again_and_again(visit, server):
    page = await visit(server.url)
    texts = ["make \\\nall", "1. " * 10_000 + "deep", "[a](https://a.example) [b][c]"]
    continued, nested, links = (each["text"] for each in await page.evaluate(RENDER, texts))
    assert (continued, nested.endswith("deep"), links) == ("make \\all", True, "a [b][c]")
    for text in (r"\[ " * 2000, r"\[ ) *" * 2000, "\\[\n" * 2000):
        assert await page.evaluate(SEARCHES_FROM_A_BRACKET, text) == 0


async def test_maths_code_and_tables_fit_a_phone_and_an_operators_text_is_as_typed(visit, server, shop):
    page = await visit("about:blank", viewport={"width": 390, "height": 800}, permissions=["clipboard-read"])
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    typed = "It is 20*30*40 cm, **not** `$x$`: https://shop.example/a_b_c."
    async with server.client("yan") as client:
        id = (await client.post("/v1/conversations")).json()["id"]
        await client.post(f"/v1/conversations/{id}/replies", json={"text": typed})
        await page.goto(shop.page(server.url, token=await token_for(server, "yan")))
        await page.get_by_role("button", name="1 unread").click()
        await expect(page.locator(".from-operator .bubble")).to_have_text(typed)
        await expect(page.locator(".from-operator a")).to_have_attribute("href", "https://shop.example/a_b_c")
        assert not [url for url in fetched if "temml" in url or "highlight" in url]
        lesson = {"messages": [{"role": "assistant", "text": LESSON}]}
        id = (await client.post("/v1/conversations", json=lesson)).json()["id"]

    await page.evaluate("id => location.hash = `threadkeep=${id}`", id)
    reply = replies(page)
    await expect(reply.locator("math")).to_have_count(6)
    await expect(reply).to_contain_text(r"for $5 or $10.")
    await expect(reply).to_contain_text(r"This is $\notacommand$,")
    await expect(reply.locator(".hljs-keyword").first).to_have_text("def")
    await expect(reply.locator(".formula:not(.wide)[tabindex]")).to_have_count(1)  # The one that cannot wrap scrolls.
    for name in ("Code", "Table"):
        assert await reply.get_by_role("group", name=name).evaluate("it => it.scrollWidth > it.clientWidth")
    assert await page.locator(".scroller").evaluate("it => it.scrollWidth <= 390")
    assert len(set(await reply.locator(".cell").evaluate_all("all => all.map(it => it.offsetHeight)"))) == 1
    await assert_accessible(page)
    await button(page, "Copy").click()
    await button(page, "Copied").wait_for()
    assert await page.evaluate("navigator.clipboard.readText()") == LESSON.split("```python\n")[1].split("\n")[0]
