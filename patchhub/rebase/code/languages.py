"""The languages that are parsed. To add one, list it in `LANGUAGES`.

A token's role is found from its path in the parse tree, written as `type:field ` for each node above it.
A child without a field name is `first` or has none. A role is a regular expression for the end of that path.
`…` in it stands for any steps, and the node where they start is then the name, as in `case A::B:`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter_language_pack import SupportedLanguage


class Role(Enum):
    PARAMETER = auto()
    FUNCTION = auto()
    PROTOTYPE = auto()
    DEFINITION = auto()
    """Of a type, variable, field or target that a scope may have only once."""
    ASSIGNMENT = auto()
    """A declaration that may be repeated."""
    IMPORT = auto()
    CALL = auto()
    LABEL = auto()
    KEY = auto()
    """A keyword argument, or a key in a literal."""
    USE = auto()
    TEXT = auto()
    """A comment, a string or a keyword."""


@dataclass(frozen=True, eq=False)
class Language:
    grammar: "SupportedLanguage"
    """Its name in tree-sitter-language-pack."""
    files: str
    """Suffixes and names, in lower case."""
    roles: Mapping[Role, str]
    """The first that matches holds."""
    imports: bytes
    """Matches where a file names other files. It is no query, so that these files need no parsing."""
    functions: str = ""
    """Node types, as are the next four."""
    classes: str = ""
    blocks: str = ""
    branches: str = ""
    """Parts of a scope that are not always both in effect."""
    commands: str = ""
    """Their steps carry their first word, as in `call/load:arguments`."""
    family: str = ""
    """Languages of one family see each other's names. By default it is the grammar."""
    flat: bool = False
    """Whether a name means the same in all files, as opposed to one namespace for each module."""
    sees_folder: bool = False
    sees_parents: bool = False
    overloads: bool = False

    def is_akin(self, other: "Language | None") -> bool:
        return other is not None and (self.family or self.grammar) == (other.family or other.grammar)


_DECLARATOR = r"(?:(?:pointer|array|init|reference|parenthesized|structured_binding)_declarator:(?:declarator|first)? )*"
_POINTER = rf"{_DECLARATOR}(?:function_declarator:declarator parenthesized_declarator:first {_DECLARATOR})?"
_QUALIFIED = r"(?:(?:qualified_identifier|template_function|template_method):name )*"
_C = Language(
    "c",
    ".c",
    {
        Role.PARAMETER: rf"\w*parameter_declaration:declarator {_POINTER}",
        Role.FUNCTION: rf"function_definition:declarator {_DECLARATOR}function_declarator:declarator {_QUALIFIED}"
        r"|preproc_function_def:name ",
        Role.PROTOTYPE: rf"(?:\w+:declarator {_DECLARATOR})?function_declarator:declarator {_QUALIFIED}",
        Role.DEFINITION: rf"(?:declaration|field_declaration|type_definition):declarator {_POINTER}"
        r"|(?:enumerator|preproc_def|alias_declaration|(?:struct|union|enum|class)_specifier):name ",
        Role.ASSIGNMENT: rf"for_range_loop:declarator {_DECLARATOR}",
        Role.IMPORT: rf"preproc_include:path …|using_declaration:first {_QUALIFIED}",
        Role.CALL: rf"call_expression:function (?:field_expression:field )?{_QUALIFIED}",
        Role.LABEL: r"case_statement:value …",
        Role.KEY: r"initializer_pair:designator …",
    },
    imports=rb'#[ \t]*include[ \t]*["<]([^">\n]+)',
    functions="function_definition lambda_expression",
    classes="field_declaration_list enumerator_list",
    blocks="compound_statement for_statement condition_clause initializer_list",
    branches="preproc_if preproc_ifdef preproc_elif preproc_elifdef declaration_list",
    family="c",
    flat=True,
)
_CPP = replace(_C, grammar="cpp", files=".h .cc .hh .cpp .hpp .cxx .hxx .inl .ipp .inc .tcc", overloads=True)
_PYTHON = Language(
    "python",
    ".py .pyi sconstruct sconscript wscript",
    {
        Role.PARAMETER: r"parameters:\w* (?:\w+_parameter:(?:name|first) )?(?:\w+_splat_pattern:first )?",
        Role.FUNCTION: r"function_definition:name ",
        Role.DEFINITION: r"class_definition:name ",
        Role.ASSIGNMENT: r"(?:assignment|for_statement|for_in_clause):left (?:\w*pattern\w*:\w* )*"
        r"|as_pattern_target:first |named_expression:name ",
        Role.IMPORT: r"import_\w*statement:name (?:aliased_import:alias |(?=dotted_name)…)",
        Role.CALL: r"call:function (?:attribute:attribute )?",
        Role.KEY: r"keyword_argument:name |pair:key …",
    },
    imports=rb"(?m)^[ \t]*(?:from|import)[ \t]+([^\n(#]*(?:\([^)]*)?)",
    functions="function_definition lambda",
    classes="class_definition",
    blocks="argument_list dictionary",
    branches="block",
)
_STARLARK = replace(
    _PYTHON,
    grammar="starlark",
    files=".bzl .bazel .star build workspace",
    roles={
        **{role: path.replace("call:", r"call/\S*:") for role, path in _PYTHON.roles.items()},
        Role.IMPORT: r"call/load:arguments argument_list: (?:keyword_argument:name |(?=string:)…)",
    },
    imports=rb"""\bload\(\s*["']([^"']+)""",
    commands="call",
)
_RUST = Language(
    "rust",
    ".rs",
    {
        Role.PARAMETER: r"parameter:pattern ",
        Role.FUNCTION: r"function_(?:signature_)?item:name ",
        Role.DEFINITION: r"(?:\w+_item|enum_variant|field_declaration):name ",
        Role.ASSIGNMENT: r"(?:let_declaration|for_expression):pattern (?:\w+_pattern:\w* )*|macro_definition:name ",
        Role.IMPORT: r"use_declaration:argument (?:scoped_use_list:list |use_list:\w* )*"
        r"(?:scoped_identifier:name |use_as_clause:alias )?",
        Role.CALL: r"call_expression:function (?:generic_function:function )?"
        r"(?:scoped_identifier:name |field_expression:field )?",
        Role.LABEL: r"match_arm:pattern …",
        Role.KEY: r"field_initializer:field |shorthand_field_initializer:first ",
    },
    imports=rb"\b(?:use\s+([^;]+)|mod\s+(\w+);|((?:\w+::)+))",
    functions="function_item closure_expression",
    classes="impl_item trait_item field_declaration_list enum_variant_list",
    blocks="block match_block field_initializer_list",
    branches="mod_item",
)
_GO = Language(
    "go",
    ".go",
    {
        Role.PARAMETER: r"\w*parameter_declaration:name ",
        Role.FUNCTION: r"(?:function_declaration|method_declaration|method_elem):name ",
        Role.DEFINITION: r"(?:\w+_spec(?<!import_spec)|type_alias|field_declaration):name "
        r"|short_var_declaration:left expression_list:first ",
        Role.ASSIGNMENT: r"(?:short_var_declaration|range_clause):left expression_list:\w* ",
        Role.IMPORT: r"import_spec:(?:name |path …)",
        Role.CALL: r"call_expression:function (?:selector_expression:field )?",
        Role.LABEL: r"expression_case:value expression_list:\w* …|type_case:type …",
        Role.KEY: r"keyed_element:key …",
    },
    imports=rb'(?m)^(?:import[ \t]+|\t)(?:[\w.]+[ \t]+)?"([\w./-]+)"\s*$',
    functions="function_declaration method_declaration func_literal",
    classes="field_declaration_list interface_type",
    blocks="statement_list if_statement for_statement expression_switch_statement type_switch_statement "
    "literal_value",
    sees_folder=True,
)
_JAVA = Language(
    "java",
    ".java",
    {
        Role.PARAMETER: r"formal_parameter:name ",
        Role.FUNCTION: r"(?:method|constructor)_declaration:name ",
        Role.DEFINITION: r"(?:variable_declarator|enum_constant|(?:class|interface|enum|record)_declaration):name ",
        Role.ASSIGNMENT: r"(?:enhanced_for_statement|catch_formal_parameter|resource):name ",
        Role.IMPORT: r"import_declaration:first scoped_identifier:name ",
        Role.CALL: r"method_invocation:name |object_creation_expression:type ",
        Role.LABEL: r"switch_label:\w* …",
        Role.KEY: r"element_value_pair:key ",
    },
    imports=rb"\bimport\s+([^;]+)|\b([A-Z]\w+)",
    functions="method_declaration constructor_declaration lambda_expression",
    classes="class_body interface_body enum_body",
    blocks="block constructor_body for_statement switch_block annotation_argument_list",
    overloads=True,
)
_JAVASCRIPT = Language(
    "javascript",
    ".js .mjs .cjs .jsx",
    {
        Role.PARAMETER: r"formal_parameters:\w* (?:assignment_pattern:left |rest_pattern:first )?",
        Role.FUNCTION: r"(?:\w*function_declaration|method_definition):name ",
        Role.DEFINITION: r"lexical_declaration:\w* variable_declarator:name (?:\w+_pattern:(?:first|value)? )*"
        r"|class_declaration:name ",
        Role.ASSIGNMENT: r"variable_declarator:name |for_in_statement:left ",
        Role.IMPORT: r"import_clause:\w* (?:named_imports:\w* import_specifier:\w+ |namespace_import:first )?",
        Role.CALL: r"call_expression:function (?:member_expression:property )?",
        Role.LABEL: r"switch_case:value …",
        Role.KEY: r"pair:key …",
    },
    imports=rb"""(\*\s*)?\b(?:from|require\(|import\(?)\s*["'](\.[^"']*)""",
    functions="function_declaration function_expression arrow_function method_definition",
    classes="class_body",
    blocks="statement_block for_statement switch_body object",
)
_FIRST_ARGUMENT = r":\w* argument_list:first argument:first "
_CMAKE = Language(
    "cmake",
    ".cmake cmakelists.txt",
    {
        Role.FUNCTION: rf"(?:function|macro)_def:first \w+_command{_FIRST_ARGUMENT}",
        Role.DEFINITION: rf"normal_command/(?:option|add_(?:library|executable|custom_target)){_FIRST_ARGUMENT}",
        Role.ASSIGNMENT: rf"normal_command/(?:set|find_\w+(?<!package)){_FIRST_ARGUMENT}",
        Role.IMPORT: rf"normal_command/(?:include|add_subdirectory){_FIRST_ARGUMENT}",
        Role.CALL: r"normal_command/\w+:first ",
    },
    imports=rb"(?i)\b(?:include|add_subdirectory)\s*\(([^)]*)",
    branches="body",
    commands="normal_command",
    flat=True,
    sees_parents=True,
)
_MAKE = Language(
    "make",
    ".mk .mak .am makefile gnumakefile kbuild",
    {
        Role.DEFINITION: r"rule:first targets:\w* |define_directive:name ",
        Role.ASSIGNMENT: r"(?:variable|shell)_assignment:name ",
        Role.IMPORT: r"include_directive:filenames list:\w* …",
    },
    imports=rb"(?m)^-?include[ \t]+(.*)",
    branches="conditional",
    flat=True,
    sees_parents=True,
)
_SHELL = Language(
    "bash",
    ".sh .bash",
    {
        Role.FUNCTION: r"function_definition:name ",
        Role.ASSIGNMENT: r"variable_assignment:name |for_statement:variable |declaration_command:\w* ",
        Role.LABEL: r"case_item:value …",
    },
    imports=rb"(?m)^[ \t]*(?:\.|source)[ \t]+(.*)",
    branches="if_statement elif_clause else_clause case_statement case_item",
)

LANGUAGES = (
    _C,
    _CPP,
    replace(_CPP, grammar="cuda", files=".cu .cuh .hip"),
    _PYTHON,
    _STARLARK,
    _RUST,
    _GO,
    _JAVA,
    _JAVASCRIPT,
    _CMAKE,
    _MAKE,
    _SHELL,
)
_BY_FILE = {name: language for language in LANGUAGES for name in language.files.split()}


@lru_cache(maxsize=4096)
def language_of(path: str) -> Language | None:
    name = path.rpartition("/")[2].lower().removesuffix(".in")
    return _BY_FILE.get(name) or _BY_FILE.get("." + name.rpartition(".")[2] if "." in name else "")
