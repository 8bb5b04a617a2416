import json

from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import released_tags
from builders import policy

# The pieces include those that now start a condition, a reference or a Python literal.
WORDS = st.sampled_from(
    ["a", "if", "IF", "pool", "tag", "x.io/b", "node-role.kubernetes.io/c", "1.10", "True", "@pool"]
)
EFFECTS = st.sampled_from(["NoSchedule", "NO_EXECUTE", "prefer-no-schedule"])
FORMS = {
    "roles": ["{0}", "{0}={1}", "{0}=", "{0} = {1}", "'{0}'"],
    "labels": ["{0}={1}", "{0}=", "{0} = {1}", '{0}="{1}"', "'{0}={1}'"],
    "taints": ["{0}:{2}", "{0}={1}:{2}", "{0}={2}", "{0} : {2}", "{0}=:{2}", "{0}:'{2}'"],
}


@st.composite
def tags(draw):
    kind = draw(st.sampled_from(sorted(FORMS)))
    item = st.builds(str.format, st.sampled_from(FORMS[kind]), WORDS, WORDS, EFFECTS)
    items = draw(st.lists(item, max_size=3))
    joins = [" ".join, ", ".join, ";".join, json.dumps, lambda each: f'"{" ".join(each)}"']
    joins.append(lambda each: json.dumps({k: v for k, _, v in (item.partition("=") for item in each)}))
    return kind, draw(st.sampled_from(joins))(items)


@settings(max_examples=600)
@given(tags())
@example(("taints", "if:NoSchedule"))
@example(("taints", '[{"key": "if", "value": "pool", "effect": "NO_SCHEDULE"}]'))
def test_every_value_that_the_release_accepted_means_what_it_meant(tag):
    kind, value = tag
    try:
        meant = released_tags.read(kind, value)
    except released_tags.BadItem:
        assume(False)
    assert {wish.entry for wish in policy({f"node-labeler:{kind}": value}).wishes.values()} == meant
