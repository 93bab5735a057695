"""The methods of `Recipe`: their arguments, pickling, `repr` and errors."""

import datetime
import decimal
import inspect
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nestwright
from nestwright import Recipe, Schema, _native

SCHEMA = Schema.parse("userId int, s struct<a: int, t: struct<b: string>>, l array<struct<x: int, y: int>>")
STRUCT_DDL = "s STRUCT<a: INT, t: STRUCT<b: STRING>>"
LIST_DDL = "l ARRAY<STRUCT<x: INT, y: INT>>"
KEEP_STRUCT = Recipe().keep("s")


def join_with_dots(path):
    return ".".join(path)


def convert_to_upper_case(path):
    return path[-1].upper()


RECIPE_CASES = [
    (Recipe(), f"userId INT,{STRUCT_DDL},{LIST_DDL}"),
    (Recipe().flatten(), f"userId INT,s_a INT,s_t_b STRING,{LIST_DDL}"),
    (KEEP_STRUCT.flatten("s.t"), "s STRUCT<a: INT, t_b: STRING>"),
    (KEEP_STRUCT.flatten(separator="__", max_depth=1), "s__a INT,s__t STRUCT<b: STRING>"),
    (KEEP_STRUCT.flatten(leaf_names=True, names={"s.a": "z"}), "z INT,b STRING"),
    (KEEP_STRUCT.rename({"s.a": "b"}).flatten(leaf_names=True, on_collision="suffix"), "b INT,b_2 STRING"),
    (KEEP_STRUCT.flatten(name_with=join_with_dots), "`s.a` INT,`s.t.b` STRING"),
    (Recipe().keep("l").flatten(through_lists=True), "l_x ARRAY<INT>,l_y ARRAY<INT>"),
    (KEEP_STRUCT.rename({"s.a": "t", "s.t": "a"}), "s STRUCT<t: INT, a: STRUCT<b: STRING>>"),
    (Recipe().rename_if_exists({"absent": "x"}).with_column_renamed("userId", "id"), f"id INT,{STRUCT_DDL},{LIST_DDL}"),
    (Recipe().keep("userId").rename_all("snake"), "user_id INT"),
    (Recipe().keep("userId").rename_regex("^(.*)Id$", "${1}_key"), "user_key INT"),
    (
        Recipe().select({"userId": "+1", "s.a": "Plus 1"}).rename_all("sql", on_collision="suffix"),
        "plus_1 INT,plus_1_2 INT",
    ),
    (Recipe().select("userId", "s.a").rename_regex(".+", "x", on_collision="suffix"), "x INT,x_2 INT"),
    (KEEP_STRUCT.rename_with(convert_to_upper_case), "S STRUCT<A: INT, T: STRUCT<B: STRING>>"),
    (Recipe().names("a", "b", "c").to_df("id", "s", "l"), f"id INT,{STRUCT_DDL},{LIST_DDL}"),
    (KEEP_STRUCT.cast({"s.a": pa.int64(), "s.t": "struct<c: string>"}), "s STRUCT<a: BIGINT, t: STRUCT<c: STRING>>"),
    (KEEP_STRUCT.cast({"s.t": Schema.parse("c string")}), "s STRUCT<a: INT, t: STRUCT<c: STRING>>"),
    (Recipe().select("l.x", {"s.t.b": "c"}), "x ARRAY<INT>,c STRING"),
    (KEEP_STRUCT.copy({"s.a": "p"}).with_column("q", "s.t.b").drop("s"), "p INT,q STRING"),
    (Recipe().drop("s", "**.y"), "userId INT,l ARRAY<STRUCT<x: INT>>"),
    (Recipe().drop_if_exists("s", ["absent", "**.y"]), "userId INT,l ARRAY<STRUCT<x: INT>>"),
    (KEEP_STRUCT.nullify("s.t"), STRUCT_DDL),
    (Recipe().keep("userId").hash("userId", hash_key_env="PATH"), "userId STRING"),
    (Recipe().keep("userId").cast({"userId": "date"}, epoch_unit="day"), "userId DATE"),
    (Recipe().keep("*Id"), "userId INT"),
    (KEEP_STRUCT.flatten().nest("n", "s_a", "s_t_b"), "n STRUCT<s_a: INT, s_t_b: STRING> NOT NULL"),
    (KEEP_STRUCT.flatten().keep("s_a").unflatten("_"), "s STRUCT<a: INT> NOT NULL"),
    (Recipe().keep("s.a").add("s.n", "date"), "s STRUCT<a: INT, n: DATE>"),
    (Recipe().conform(Schema.parse("n date, userId long"), extra="drop"), "n DATE,userId BIGINT"),
    (Recipe().keep("userId").field_ids(), "userId INT"),
    (Recipe().keep("l").explode("l"), "l STRUCT<x: INT, y: INT>"),
    (
        Recipe().select("l.x", "l.y").explode("x", "y", drop_empty=True, index="i"),
        "x INT,y INT,i BIGINT NOT NULL",
    ),
    (Recipe().keep("l").pivot("l", [2, "a"], key_field="x", value_field="y"), "l STRUCT<`2`: INT, a: INT>"),
    (KEEP_STRUCT.to_json("s.t"), "s STRUCT<a: INT, t: STRING>"),
    (Recipe().select("s.t.b").parse_json({"b": pa.list_(pa.int64())}, on_invalid="null"), "b ARRAY<BIGINT>"),
    (Recipe().add("v", "variant").keep("v").parse_variant({"v": "date"}, extra="drop"), "v DATE"),
    (Recipe(ignore_case=True).keep("USERID"), "userId INT"),
    (KEEP_STRUCT.then(Recipe(ignore_case=True).drop("S.T")), "s STRUCT<a: INT>"),
]


@pytest.mark.parametrize(("recipe", "expected"), RECIPE_CASES, ids=lambda value: repr(value)[:60])
def test_recipe_has_the_expected_output_before_and_after_pickling(recipe, expected):
    assert recipe.plan(SCHEMA).output.to_ddl() == expected
    assert pickle.loads(pickle.dumps(recipe)).plan(SCHEMA).output.to_ddl() == expected


@pytest.mark.parametrize(("step_name", "option_names"), sorted(_native.Recipe.list_steps().items()))
def test_every_registered_step_has_a_typed_method(step_name, option_names):
    assert hasattr(Recipe, step_name), f"add the method Recipe.{step_name} to _recipe.py"
    method = getattr(Recipe, step_name)
    _, *parameters = inspect.signature(method).parameters.values()
    assert method.__doc__
    assert all(parameter.annotation is not inspect.Parameter.empty for parameter in parameters)
    assert set(option_names) <= {parameter.name for parameter in parameters}


def test_cast_to_an_extension_type_produces_its_storage_type_unless_it_is_uuid():
    recipe = Recipe().cast({"x": pa.json_(), "id": pa.uuid()})
    plan = recipe.plan(pa.schema([("x", pa.binary()), ("id", pa.binary())]))
    assert pa.schema(plan.output).types == [pa.string(), pa.uuid()]


def test_options_that_affect_values_are_applied():
    table = pa.table({"x": [1.9, 2.0], "l": [[1], []]})
    result = Recipe().cast({"x": "int"}, lossy=True).explode("l", drop_empty=True).apply(table)
    assert result.to_pylist() == [{"x": 1, "l": 1}]


@pytest.mark.parametrize(
    ("ddl", "value"),
    [
        ("string", "it's, 'quoted' "),
        ("string", "null"),
        ("string", ""),
        ("binary", b"bytes"),
        ("boolean", False),
        ("bigint", 2**53 + 1),
        ("double", 1e-7),
        ("decimal(5,2)", decimal.Decimal("1.50")),
        ("date", datetime.date(2024, 2, 29)),
        ("timestamp", datetime.datetime(2024, 2, 29, 1, 2, 3, 4, tzinfo=datetime.timezone.utc)),
        ("int", None),
    ],
)
def test_default_value_round_trips(ddl, value):
    assert Recipe().add("n", ddl, default=value).apply(pa.table({"a": [1]}))["n"].to_pylist() == [value]


def test_field_ids_are_assigned_copied_and_matched():
    numbered = Recipe().field_ids().apply(pa.table({"a": [1], "b": [2]}))
    target = Recipe().select({"b": "y", "a": "x"}).plan(numbered.schema).output
    assert Recipe().conform(target, match="id").apply(numbered).to_pylist() == [{"y": 2, "x": 1}]
    copied = Recipe().field_ids(numbered.schema).apply(pa.table({"b": [0], "a": [0]}))
    assert [field.metadata[b"PARQUET:field_id"] for field in copied.schema] == [b"2", b"1"]


def test_loaded_recipe_does_not_depend_on_its_files(tmp_path):
    (tmp_path / "target.ddl").write_text("id bigint")
    (tmp_path / "recipe.toml").write_text(
        'ignore-case = true\n[[steps]]\nrename = "USERID=id"\n[[steps]]\nconform = "target.ddl"\nextra = "drop"\n'
    )
    pickled = pickle.dumps(Recipe.load(tmp_path / "recipe.toml"))
    (tmp_path / "target.ddl").unlink()
    assert pickle.loads(pickled).plan(SCHEMA).output.to_ddl() == "id BIGINT"


def test_recipe_with_thousands_of_steps_can_be_pickled():
    recipe = Recipe()
    for _ in range(5000):
        recipe = recipe.rename({"s": "l", "l": "s"})
    assert pickle.loads(pickle.dumps(recipe)).plan(SCHEMA).output == SCHEMA


def test_pickled_plan_preserves_types_and_metadata():
    field = pa.field("d", pa.dictionary(pa.int8(), pa.large_string(), ordered=True), metadata={"k": "v"})
    schema = pa.schema([field, ("t", pa.timestamp("ms", "Europe/Paris"))], metadata={"owner": "billing"})
    plan = pickle.loads(pickle.dumps(Recipe().plan(schema)))
    assert pa.schema(plan.output).equals(schema, check_metadata=True)


def test_repr_shows_the_method_calls():
    recipe = Recipe().rename({"s.a": "b"}).flatten(separator="+")
    assert repr(recipe.plan(Schema.parse("s struct<a: int>"))).splitlines() == [
        "Plan of Recipe().rename({'s.a': 'b'}).flatten(separator='+')",
        "input: root",
        " |-- s: struct (nullable = true)",
        " |    |-- a: integer (nullable = true)",
        "output: root",
        " |-- s+b: integer (nullable = true)",
    ]


def test_notes_list_the_dropped_and_filled_fields():
    plan = Recipe().conform(Schema.parse("a int, n int"), extra="drop").plan(Schema.parse("a int, old int"))
    assert {(note["kind"], note["path"]) for note in plan.notes} == {("dropped", "old"), ("filled", "n")}


def test_plan_error_has_step_path_and_hint():
    with pytest.raises(nestwright.PlanError) as caught:
        Recipe().drop("l").rename({"s.aa": "b"}).plan(SCHEMA)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.step, error.path, error.mistakes[0]["kind"]) == ("step 2 (rename)", "s.aa", "not_found")
        assert error.hint == "did you mean s.a?"
        assert str(error).count(error.hint) == 1


def test_hints_name_keywords_instead_of_flags():
    with pytest.raises(nestwright.PlanError, match="ignore_case=True") as caught:
        Recipe().drop("userid").plan(SCHEMA)
    assert "--" not in str(caught.value) + caught.value.hint


def test_invalid_values_are_rejected_immediately():
    with pytest.raises(nestwright.PlanError, match="choose from snake"):
        Recipe().rename_all("kebab")
    with pytest.raises(nestwright.PlanError, match="choose from error, suffix"):
        Recipe().flatten(on_collision="skip")
    with pytest.raises(nestwright.PlanError, match="line 1, column 3"):
        Schema.parse("a strng")


@pytest.mark.parametrize(
    "append_step",
    [
        lambda recipe: recipe.drop([1]),
        lambda recipe: recipe.rename({"a": 1}),
        lambda recipe: recipe.rename({1: "a"}),
        lambda recipe: recipe.cast({"a": int}),
        lambda recipe: recipe.cast({"a": "int"}, lossy="yes"),
        lambda recipe: recipe.flatten(max_depth=-1),
        lambda recipe: recipe.rename_with("x"),
        lambda recipe: recipe.then("x"),
    ],
)
def test_arguments_of_the_wrong_type_are_rejected_immediately(append_step):
    with pytest.raises(TypeError):
        append_step(Recipe())


def test_exception_of_a_naming_function_is_the_cause():
    with pytest.raises(nestwright.PlanError, match="userId") as caught:
        Recipe().rename_with(lambda path: {}[path]).plan(SCHEMA)
    assert isinstance(caught.value.__cause__, KeyError)


def test_keyboard_interrupt_in_a_naming_function_propagates():
    def raise_interrupt(path):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Recipe().flatten(name_with=raise_interrupt).plan(SCHEMA)


def test_rewrite_warns_that_a_wildcard_did_not_search_json(tmp_path):
    source, target = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pq.write_table(pa.table({"email": ["a"], "Raw Payload": pa.array(['{"n":1}'], pa.json_())}), source)
    report = nestwright.rewrite(source, target, Recipe().drop_if_exists("**.*email*").rename_all("sql"))
    assert pq.read_table(target).to_pylist() == [{"raw_payload": '{"n":1}'}]
    assert [warning.rpartition(": ")[2] for warning in report.warnings] == ["`Raw Payload`"]
