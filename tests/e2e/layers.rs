//! The modules of the root crate import only from those below them.

use std::path::Path;

use crate::support::files;

/// The rows of the table in `src/lib.rs`, from the top.
fn rows(lib: &str) -> Vec<Vec<&str>> {
    let cells = lib
        .lines()
        .filter_map(|line| line.strip_prefix("//! |")?.split('|').next());
    cells
        .map(|cell| cell.split('`').skip(1).step_by(2).collect::<Vec<_>>())
        .filter(|row| !row.is_empty())
        .collect()
}

/// The first name of each path that starts with `crate::`, also inside braces.
fn imports(source: &str) -> Vec<String> {
    let name = |path: &str| {
        path.trim()
            .chars()
            .take_while(|&c| c.is_alphanumeric() || c == '_')
            .collect::<String>()
    };
    let mut names = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let Some(list) = rest.strip_prefix('{') else {
            names.push(name(rest));
            continue;
        };
        let mut depth = 0;
        let ends_item = |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        };
        names.extend(list.split(';').next().unwrap().split(ends_item).map(name));
    }
    names
        .iter()
        .filter(|name| !name.is_empty())
        .map(|name| name.to_lowercase())
        .collect()
}

#[test]
fn imports_are_found_in_paths_and_in_lists() {
    let source =
        "use crate::a::{b, c};\nuse crate::{\n D, e::{f, g}, h,\n};\nfn i() { crate::j::k() }";
    assert_eq!(imports(source), ["a", "d", "e", "h", "j"]);
}

#[test]
fn no_module_imports_from_its_own_row_or_one_above() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = std::fs::read_to_string(src.join("lib.rs")).unwrap();
    let rows = rows(&lib);
    let row_of = |module: &str| {
        rows.iter()
            .position(|row| row.contains(&module))
            .unwrap_or_else(|| panic!("{module} is in no row"))
    };

    for (path, source) in files(&src) {
        let inside = path.strip_prefix(&src).unwrap().with_extension("");
        let module = inside.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let source = String::from_utf8(source).unwrap();
        assert!(
            !source.contains("super::super"),
            "{path:?} may leave its module by another way than `crate::`"
        );
        for import in imports(&source).iter().filter(|import| *import != module) {
            assert!(
                row_of(import) > row_of(module),
                "{path:?} imports from {import}"
            );
        }
    }
}
