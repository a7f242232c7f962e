//! tree-sitter is the oracle. The seed is fixed, so a failure repeats.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::parse::cuda_source::check_shortcuts;
use crate::parse::cuda_source::tree::Tree;

const CASES: u32 = 5_000;
/// In a form, `@` stands for a smaller piece of the same sort, `#` for an expression and `T` for a type.
/// `$` stands for `|`, which separates the forms.
const OPERANDS: &str =
    "a|a|b|p|p|n|s::v|0|1|0x1F|2u|1.5f|1e-3|07|1'000|5_k|\"x\"|\"x\" \"y\"|'c'|true|NULL|this";
const EXPRESSIONS: &str = "@ + @|@ - @|@-@|@ * @|@ / @|@ & @|@ && @|@ ^ @|@ $ @|@ $$ @|@ % @|@ < @|@ > @|@ <= @|@ >= @|@ << @|@ >> @|\
    @ == @|@ != @|@ = @|@ += @|@ >>= @|@ ? @ : @|-@|- @|+@|!@|~@|*@|&@|++@|@++|@--|(@)|(@)|(T)@|(T *)@|(T **)@|\
    @[@]|p[@]|@.x|@->x|@()|f(@)|f(@, @)|s::f(@)|@(@)|sizeof @|sizeof(@)|k<<<@, @>>>(@)|f<T>(@)|f<T *, 2>(@)|s::f<T, T>(@)|@.g<T>()|static_cast<T *>(@)|@, @";
const TYPES: &str = "int|float|size_t|unsigned|unsigned int|long long|B|B|s::B|const B|B const|const int|auto|V<B>|V<3>|V<float>|s::V<int *, 2>|V<s::V<B>>";
const SIMPLE: &str = "#;|#;|#;|#;|k<<<#, #>>>(#);|k<T><<<#, #, 0, #>>>();|T v;|T v = #;|T *v = #, w;|T &v = #;|\
    T *const v = #;|T v[#];|T *v[2][#] = {#, {#}};|T v(#);|T *v(#);|T v(#, #);|T v{#};|static T v = #;|\
    return;|return #;|break;|continue;|;";
const NESTING: &str = "@ @|{ @ @ }|{}|if (#) @|if (#) @ else @|while (#) @|for (#; #; #) @|for (;;) @|for (T &e : #) @|for (T e : #) @|\
    for (T i = #; #; #) @|do @ while (#);|switch (#) { case 1: @ @ default: @ }|l: @|try { @ } catch (...) { @ }|\
    f([&] { @ });|struct S { T m; void g() { @ } } s;|struct S : decltype(a) { T m; };";

fn filled(forms: &'static str, parts: BoxedStrategy<String>) -> BoxedStrategy<String> {
    let types = select(TYPES.split('|').collect::<Vec<_>>());
    (select(forms.split('|').collect::<Vec<_>>()), prop::collection::vec(parts, 3), types)
        .prop_map(|(form, parts, kind)| {
            parts
                .iter()
                .fold(form.replace('T', kind).replace('$', "|"), |text, part| text.replacen('@', part, 1))
        })
        .boxed()
}

fn functions() -> impl Strategy<Value = String> {
    let nothing = || Just(String::new()).boxed();
    let expression = filled(OPERANDS, nothing()).prop_recursive(4, 12, 2, |inner| filled(EXPRESSIONS, inner));
    let statement = filled(SIMPLE, nothing()).prop_recursive(2, 3, 2, |inner| filled(NESTING, inner));
    (statement, prop::collection::vec(expression, 6)).prop_map(|(statement, expressions)| {
        let pieces = statement.split('#').zip(expressions.iter().cycle());
        let body = pieces.flat_map(|(text, next)| [next, text]).skip(1).collect::<String>();
        format!("void f(float *p, int n) {{ {body} }}")
    })
}

#[test]
fn random_statements_are_read_as_the_grammar_reads_them() {
    let config = Config { cases: CASES, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&functions(), |function| {
        check_shortcuts(&function);
        Ok(())
    });
    outcome.unwrap();
}

fn plain_parts(code: &str) -> Vec<&str> {
    super::runs(code.as_bytes(), &mut Tree::default()).into_iter().map(|run| &code[run.range]).collect()
}

#[test]
fn everyday_host_code_is_plain() {
    let body = "float *x, *y = nullptr; const dim3 grid((n + 255) / 256);
        CHECK(cudaMalloc((void **)&x, n * 4));
        for (int i = 0; i < n; ++i) { y[i] = (float)std::max(i, -1); }
        for (const auto &row : rows) { Buffer copy(row.size()); }
        add<<<grid, 256, 0, self->stream>>>(x, n);
        std::vector<int> v(n); std::vector<std::pair<int, T *>> all; sum<float, 2><<<1, 1>>>(static_cast<T *>(v.at<T>(0)));
        if (!x || *y > 0.5f) return; else std::cout << y[0];";
    assert_eq!(plain_parts(&format!("void f(int n) {{ {body} }}")), [body]);
}

#[test]
fn only_what_has_two_readings_is_left_to_the_grammar() {
    for doubtful in ["g<n + 1>(x);", "x = (a) * b;", "Buffer b(n[0]);", "g(a < b, c > d);", "auto g = [] {};"]
    {
        assert_eq!(plain_parts(&format!("void f() {{ one(); {doubtful} two(); }}")), ["one();", "two();"]);
    }
    assert!(plain_parts("struct S { int a; float *b; };").is_empty());
}
