"""The layout of a project that Epical has made, which people may have edited since."""

from xml.etree.ElementTree import Element, SubElement, TreeBuilder, XMLParser, fromstring, indent, tostring

from oracle_adapters.choices import choices
from oracle_adapters.questions import Form, Question
from oracle_adapters.spelling import LabelSpellings

IMAGES = "epical_images"
MAX_BUTTONS = 30
"""More choices than this get a box to search them."""
_HIDDEN = "display: none"


def new_layout(form: Form) -> str:
    view = Element("View")
    # The other names in a layout must differ from those of the questions.
    prefix = "epical_" * form.has_named_questions
    if not form.has_named_questions:
        SubElement(view, "Header", value="$epical_question")
    SubElement(view, "Text", name=f"{prefix}event", value="$epical_event")
    SubElement(view, "Text", name=f"{prefix}guidelines", value="$epical_guidelines")
    return updated_layout(tostring(view, encoding="unicode"), form, {}, with_images=False)


def updated_layout(layout: str, form: Form, tags: dict[str, str], *, with_images: bool) -> str:
    """The same text, if it offers just what it should. `tags` names each question's `Choices`, if known.

    A choice that is no label any more is only hidden: the server drops none that an annotation holds.
    """
    view = fromstring(layout, XMLParser(target=TreeBuilder(insert_comments=True)))
    before = tostring(view)
    if with_images and IMAGES not in layout:
        view.insert(1, Element("Image", name=IMAGES, valueList=f"${IMAGES}"))
    present = {each.get("name"): each for each in view.iter("Choices")}
    for question in form.questions:
        name = tags.get(question.name) or question.name or "label"
        _offer(present[name] if name in present else _add_choices(view, question, name), question)
    if tostring(view) == before:
        return layout
    indent(view)
    return tostring(view, encoding="unicode")


def _add_choices(view: Element, question: Question, name: str) -> Element:
    event = next((each for each in view.iter() if each.get("value") == "$epical_event"), Element("Text"))
    tag = Element("Choices", name=name, toName=event.get("name", "event"))
    parts = [Element("Header", value=_literal(question.text), size="5")] if question.name else []
    if len(question.labels) > MAX_BUTTONS:
        tag.set("showInline", "true")
        scrolling = Element("View", style="max-height: 20em; overflow-y: auto")
        scrolling.append(tag)
        parts += [Element("Filter", name=f"epical_find_{name}", toName=name, minlength="0"), scrolling]
    else:
        parts.append(tag)
    view[-1:-1] = parts
    return tag


def _offer(tag: Element, question: Question) -> None:
    if question.multiple:
        tag.attrib.update(choice="multiple", required="false")
    elif tag.get("choice", "multiple") == "multiple":
        tag.attrib.update(choice="single-radio", required="true")
    missing = choices(question.labels)
    spellings = LabelSpellings(missing)
    for each in tag.findall("Choice"):
        if (choice := spellings.find(each.get("alias") or each.get("value"))) is None:
            each.set("style", _HIDDEN)
        else:
            missing.pop(choice, None)
            if each.get("style") == _HIDDEN:
                del each.attrib["style"]
    for choice in missing:
        shown = _literal(choice)  # The alias is what an annotation holds.
        SubElement(tag, "Choice", {"value": shown} | ({} if shown == choice else {"alias": choice}))


def _literal(text: str) -> str:
    """In a value, `$5` would name a field of the task."""
    return text.replace("$", "$\N{WORD JOINER}")
