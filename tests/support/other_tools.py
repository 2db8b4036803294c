"""Rows as other labelling tools export them."""


def studio_annotation(label, **more):
    result = [
        {"from_name": "note", "type": "textarea", "value": {"text": ["looks odd to me"]}},
        {"from_name": "topic", "type": "choices", "value": {"choices": [label]}},
    ]
    return {"result": result, "was_cancelled": False, "ground_truth": False, "lead_time": 4.2} | more


def studio_task(number, text, *annotations):
    return {
        "id": number,
        "annotations": [studio_annotation(each) if isinstance(each, str) else each for each in annotations],
        "predictions": [{"result": studio_annotation("money")["result"], "score": 0.9}],
        "data": {"text": text},
        "created_at": "2026-03-09T21:52:49.513742Z",
        "total_annotations": len(annotations),
        "project": 1,
    }
