"""All that depends on the kind of label: one name, any number of tags, or an answer to several questions.

| A label's | Is                                              | In                          |
|-----------|-------------------------------------------------|-----------------------------|
| `Label`   | A name, a list of tags or an object by question | Records and answers         |
| key       | One string                                      | The core, state and history |
| number    | One integer                                     | Models and accounts         |

`keys` leads between the first two, `coding` works with the third, and a `LabelSpace` ties them together.
"""

from epical.label_space.coding import NO_LABEL, Coding, OneHot, number_array
from epical.label_space.keys import key_of, label_of, names_in, renamed
from epical.label_space.multi_hot import MultiHot
from epical.label_space.space import LabelSpace

__all__ = [
    "NO_LABEL",
    "Coding",
    "LabelSpace",
    "MultiHot",
    "OneHot",
    "key_of",
    "label_of",
    "names_in",
    "number_array",
    "renamed",
]
