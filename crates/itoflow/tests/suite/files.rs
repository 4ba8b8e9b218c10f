//! Files as people save them, and files as we write them.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use itoflow::files::{Replacement, StartFile};
use itoflow::ndarray::{Array2, array};
use itoflow::{DataSet, Grid, Model, Result, Sampler, Save};
use npyz::WriterBuilder;

fn start_from(model: &str, name: &str, contents: &[u8]) -> Result<Array2<f64>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), contents).unwrap();
    let model = Model::parse(model)?;
    let file = StartFile::read(folder.path().join(name), &model)?;
    Ok(file.apply(model.simulate().to(1.0).steps(1)).solve()?.last().to_owned())
}

const TWO: &str = "x' = 0; v' = 0";

#[test]
fn every_way_of_saving_a_table_gives_the_same_starts() {
    let variants = [
        "1.5,-2\n3,0.25\n",
        "x,v\n1.5,-2\n3,0.25",
        "\u{feff}X,V\r\n1.5,-2\r\n3,0.25\r\n",
        "v,x\r-2,1.5\r0.25,3\r",
        "x;v\n1,5;-2\n3;0,25\n",
        "sep=;\nx;v;\n1.5;−2;\n3;0.25;\n",
        "x\tv\n1,5\t-2\n3\t0,25\n",
        "# v,x\n-2.0e+00  1.5e+00\n 0.25 3\n",
        "Run 5, cold start\n\n x , v \n\n1.5 , -2\n,\n3, 0.25\n\n# end\n",
        "Starts,,\n,,\n\"x\",\"v\"\n\"1.5\",\"-2\"\n\"3\",\"0.25\"\n",
        ",x,v\n0,1.5,-2\n1,3,0.25\n",
        ",0,1\n0,1.5,-2\n1,3,0.25\n",
        "t,path,x,v\n1.0,0,1.5,-2\n1.0,1,3,0.25\n",
        "position,speed\n1.5,-2\n3,0.25\n",
    ];
    for text in variants {
        assert_eq!(
            start_from(TWO, "start.csv", text.as_bytes()).expect(text),
            array![[1.5, -2.0], [3.0, 0.25]],
            "{text}"
        );
    }
    assert_eq!(start_from("x' = 0", "start.txt", b"Starts 2024\nx\n1\n\n2\n").unwrap(), array![[1.0], [2.0]]);
    assert_eq!(
        start_from("k = 0; x' = k; v' = 0; start v = 9", "s.csv", b"k,x\n1,10\n2,20").unwrap(),
        array![[11.0, 9.0], [22.0, 9.0]]
    );
}

#[test]
fn a_damaged_or_ambiguous_table_is_refused_with_the_place() {
    let refused = [
        ("x,v\r\n1,2\r\n3,\r\n", "line 3 has 1 values"),
        ("x,v\n1,oops\n3,4\n", "line 2, column 2 holds `oops`"),
        ("x,v\n1,\n3,4\n", "line 3 has 2 values"),
        (",2\n3,4\n", "line 1, column 1 is empty"),
        ("1 oops\n3 4\n", "line 1"),
        ("x,v\nNA,NA\n3,4\n", "`NA`"),
        ("x,v\n1,2\n#DIV/0!,4\n", "line 3, column 1"),
        ("1,2\n3,inf\n", "`inf`"),
        ("x\tv\n1,234\t2\n", "decimals or thousands"),
        ("x;v\n1.234;2,5\n", "decimals or thousands"),
        ("0,1\n0.5,0.1\n0.2,0.3\n", "pandas"),
        ("x,vv\n1,2\n", "did you mean `v`"),
        ("x,x\n1,2\n", "two starts"),
        ("1,2,3\n", "3 columns for 2 states"),
        ("t,x,v\n0,1,2\n1,1,2\n", "several times"),
        ("x,v\n", "no rows"),
    ];
    for (text, cause) in refused {
        let error = start_from(TWO, "start.csv", text.as_bytes()).expect_err(text);
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{text}: {error}");
    }
    assert!(start_from(TWO, "start.csv", b"x\n1,5\n2,5\n").unwrap_err().to_string().contains("1 names for 2 columns"));
    assert!(start_from(TWO, "start.csv", b"\xff\xfe1\0").unwrap_err().to_string().contains("UTF-8"));
}

#[test]
fn a_column_of_text_is_passed_over() {
    let variants = [
        "name,x,v\nalice,1.5,-2\nbob,3,0.25\n",
        "v,Name,x\n-2,\"Lee, A. \"\"Al\"\"\",1.5\n0.25,42,3\n",
        "Cold starts\nx;v;note\n1,5;-2;\n3;0,25;\"approx.\nonly\"\n",
        "x,v,note,\n1.5,-2,,\n3,0.25,NA yet,\n",
        "x,v,note\n1.5,-2,\n3,0.25,\n",
        "when,x,who,v\n2024-01-31,1.5,a,-2\n01.02.2024,3,b,0.25\n",
        "id,x,v\n1a,1.5,-2\n7,3,0.25\n",
        ",v,x\nfirst,-2,1.5\nsecond,0.25,3\n",
        "name,v,x\n\"two\nlines\",-2,1.5\nb,0.25,3\n",
        "name,position,speed\na,1.5,-2\nb,3,0.25\n",
        "alice,1.5,-2\n# bob left\ncarol,3,0.25\n",
        "1.5\t-2\tfirst try\n3\t0.25\tsecond try\n",
        "name  v     x\nalice -2    1.5\nbob   0.25  3\n",
        "\"v\" \"x\"\n\"a\" -2 1.5\n\"b\" 0.25 3\n",
    ];
    for text in variants {
        let start = start_from(TWO, "start.csv", text.as_bytes()).expect(text);
        assert_eq!(start, array![[1.5, -2.0], [3.0, 0.25]], "{text}");
    }
}

#[test]
fn text_never_hides_a_damaged_number_or_shifts_a_column() {
    // With starts of its own, this model would run on if a column were lost.
    let model = "k = 1; x' = k; v' = 0; start x = 0; start v = 0";
    let refused = [
        ("name,x,v\na,1,high\nb,3,low\n", "line 2, column 3 holds `high`"),
        ("name,x,v\na,1,2\nb,oops,4\n", "line 3, column 2 holds `oops`"),
        ("name,x,v\na,1,2\nb,,\n", "line 3"),
        ("name,x,v\na,1,\nb,3,\n", "line 2, column 3 is empty"),
        ("k,x\n1,\n2,\n", "line 2, column 2 is empty"),
        ("name,x,v\na,1,2\nb,3,4\nTotal,4,6\n", "sum up the others"),
        ("v,x\nm/s,m\n1,2\n", "such as units"),
        ("x,k\n1,fast\n", "`fast`"),
        ("x,speed\n1,2 m/s\n3,4 m/s\n", "`2 m/s`"),
        ("name,x,vv\na,1,2\n", "did you mean `v`"),
        ("a,1,2\nb,3,oops\n", "`oops`"),
        ("1,a\n2,b\n", "`a`"),
        ("v,2\nx,1\n", "names the states down a column"),
        ("name,2020,2021\na,1,2\n", "header of numbers"),
        ("name,x,v\n#1,1,2\nb,3,4\n", "comment or a row"),
        ("v x name\n1 2 Ann Lee\n3 4 Bob Ray\n", "3 names for 4 columns"),
        ("name,x,v\na,1,5,2\n", "3 names for 4 columns"),
    ];
    for (text, cause) in refused {
        let error = start_from(model, "start.csv", text.as_bytes()).expect_err(text);
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{text}: {error}");
    }
}

#[test]
fn samples_and_grids_may_have_a_column_of_text_too() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "species,length\nsetosa,0.5\nvirginica,2\n").unwrap();
    let data = DataSet::read(&file).unwrap();
    assert_eq!(data.names(), ["length"]);
    assert_eq!(data.rows(), array![[0.5], [2.0]]);
    assert_eq!(Grid::read(&file).unwrap().time(1), 2.0);

    std::fs::write(&file, "0,oops,2\n").unwrap();
    assert!(Grid::read(&file).unwrap_err().to_string().contains("`oops`"));
}

#[test]
fn a_table_of_several_megabytes_is_read_whole_or_refused_at_its_line() {
    let values = itoflow::Stream(300).normals(0, 0..80_000, 2).unwrap();
    let table = |separator: &str, end: &str| -> Vec<String> {
        values.rows().into_iter().map(|row| format!("{}{separator}{:e}{end}", row[0], row[1])).collect()
    };
    for (separator, end) in [(",", "\n"), ("; ", "\r\n"), (" ", "\r"), ("\t", "\n\n")] {
        assert!(
            start_from(TWO, "start.csv", table(separator, end).concat().as_bytes()).unwrap() == values,
            "{separator:?} {end:?}"
        );
    }
    for damaged in ["1,nan\n", "1\n", "1,2,3\n", "1,2x\n", "1,1e999\n"] {
        let mut lines = table(",", "\n");
        lines[70_000] = damaged.into();
        let error = start_from(TWO, "start.csv", lines.concat().as_bytes()).unwrap_err();
        assert!(error.to_string().contains("line 70001"), "{error}");
    }
}

fn npy<V: npyz::Serialize>(kind: &str, order: npyz::Order, shape: &[u64], values: &[V]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let options =
        npyz::WriteOptions::<V>::new().dtype(npyz::DType::Plain(kind.parse().unwrap())).order(order).shape(shape);
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    values.iter().for_each(|value| writer.push(value).unwrap());
    writer.finish().unwrap();
    bytes
}

#[test]
fn npy_of_any_number_type_and_order_is_read() {
    use npyz::Order::{C, Fortran};
    let whole = npy("<f8", C, &[3, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    for bytes in [
        whole.clone(),
        npy(">f4", Fortran, &[3, 2], &[1f32, 3.0, 5.0, 2.0, 4.0, 6.0]),
        npy("<i2", C, &[1, 3, 2], &[1i16, 2, 3, 4, 5, 6]),
    ] {
        assert_eq!(start_from(TWO, "start.NPY", &bytes).unwrap(), array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    }
    assert_eq!(start_from(TWO, "start.npy", &npy("<f8", C, &[2], &[1.0, 2.0])).unwrap(), array![[1.0, 2.0]]);
    let nested = [&whole[..20], &[b'['; 60], &whole[80..]].concat();
    assert!(start_from(TWO, "start.npy", &nested).unwrap_err().to_string().contains("plain array"));
    for length in 0..whole.len() {
        assert!(start_from(TWO, "start.npy", &whole[..length]).unwrap_err().is_bad_input());
    }
}

#[test]
fn float16_is_read_exactly() {
    // The header of 16-bit integers has the same length.
    let halves = |order: &str, bits: &[u16]| {
        let mut bytes = npy(&format!("{order}u2"), npyz::Order::C, &[bits.len() as u64], bits);
        let kind = bytes.windows(2).position(|code| code == b"u2").unwrap();
        bytes[kind] = b'f';
        start_from("x' = 0", "start.npy", &bytes)
    };
    for order in ["<", ">"] {
        let start = halves(order, &[0x3c00, 0xc000, 0x3555, 0x7bff, 0x0400, 0x0001, 0]).unwrap();
        assert_eq!(start.column(0), array![1.0, -2.0, 0.333251953125, 65504.0, 2f64.powi(-14), 2f64.powi(-24), 0.0]);
    }
    assert!(halves("<", &[0, 0xfc00]).unwrap_err().to_string().contains("[1, 0] is -inf"));
    assert!(halves("<", &[0x7e00]).unwrap_err().to_string().contains("is NaN"));
}

#[test]
fn a_grid_file_is_one_row_or_one_column() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for text in ["0\n0.5\n2.0\n", "t\n0\n0.5\n2", "0, 0.5, 2\n", "0 0.5 2"] {
        std::fs::write(&file, text).unwrap();
        let grid = Grid::read(&file).unwrap();
        assert_eq!(grid.steps(), 2);
        assert_eq!(grid.time(1), 0.5);
    }
}

/// The shape and the values.
fn read_npy(source: impl Read) -> (Vec<u64>, Vec<f64>) {
    let file = npyz::NpyFile::new(source).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

#[test]
fn each_output_format_holds_exactly_the_solution() {
    let folder = tempfile::tempdir().unwrap();
    let open = |name: &str| File::open(folder.path().join(name)).unwrap();
    for (paths, steps) in [(1, 50_000), (1500, 20)] {
        let model = Model::parse("σ = 1; dx = σ*dW; dy = x*dt; start x = 0; start y = 1; observe e = exp(x)").unwrap();
        let run = model.simulate().to(1.0).steps(steps).paths(paths).sweep("σ", [0.5, 2.0]).save(Save::All);
        let solution = run.solve().unwrap();
        for name in ["out.npy", "out.npz", "out.csv"] {
            run.write(folder.path().join(name)).unwrap();
        }
        let states = (vec![steps + 1, 2 * paths, 2], solution.states.iter().copied().collect());
        assert!(read_npy(std::io::BufReader::new(open("out.npy"))) == states);

        let mut archive = zip::ZipArchive::new(open("out.npz")).unwrap();
        let mut entry = |name: &str| read_npy(std::io::BufReader::new(archive.by_name(name).unwrap()));
        assert!(entry("states.npy") == states);
        assert!(entry("times.npy").1 == solution.times);
        assert!(entry("observables.npy").1.iter().eq(&solution.observables));
        assert_eq!(entry("param_σ.npy").1[paths as usize], 2.0);

        let mut reader = csv::Reader::from_reader(open("out.csv"));
        assert_eq!(reader.headers().unwrap(), vec!["t", "path", "σ", "x", "y", "e"]);
        let cells: Vec<f64> = reader
            .records()
            .flat_map(|record| record.unwrap().iter().map(|cell| cell.parse().unwrap()).collect::<Vec<_>>())
            .collect();
        let expected = solution.observables.indexed_iter().flat_map(|((time, row, _), &e)| {
            let state = |column| solution.states[[time, row, column]];
            [solution.times[time], (row as u64 % paths) as f64, [0.5, 2.0][row / paths as usize], state(0), state(1), e]
        });
        assert!(cells.into_iter().eq(expected));
    }
}

#[test]
fn a_refused_run_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    std::fs::write(&path, "old").unwrap();
    let run = Model::parse("s = 1; dx = dW; start x ~ normal(0, s)").unwrap().simulate().to(1.0).steps(10);
    assert!(run.clone().set("s", -1.0).write(&path).unwrap_err().is_bad_input());
    assert!(run.clone().paths(1 << 48).write(&path).unwrap_err().to_string().contains("GB free"));
    assert!(run.write(folder.path().join("out.txt")).unwrap_err().to_string().contains(".npy, .npz or .csv"));
    assert!(run.write(Path::new("no/such/folder.csv")).unwrap_err().to_string().contains("folder exists"));
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

/// The name and the bytes of each array of a `.npz`.
fn entries(path: &Path) -> Vec<(String, Vec<u8>)> {
    let mut archive = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
    let mut entries = Vec::new();
    for k in 0..archive.len() {
        let mut entry = archive.by_index(k).unwrap();
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        entries.push((String::from_utf8_lossy(entry.name_raw()).into(), bytes));
    }
    entries
}

/// Only NumPy reads these files, so what has to hold is that programs written for the stored one can read a new one.
#[test]
fn a_result_has_the_very_arrays_of_a_stored_version_1_file() {
    let stored = entries(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version-1.npz")));
    assert_eq!(stored.len(), 7);
    let model = Model::parse("σ = 1; dx = σ*dW; y' = x; start x = 0; start y = 1; observe e = x + y").unwrap();
    let run = model.simulate().to(1.0).steps(4).paths(2).sweep("σ", [0.5, 2.0]).save(Save::At(vec![0.5, 1.0]));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new.npz");
    run.write(&path).unwrap();
    assert_eq!(entries(&path), stored);
}

#[cfg(unix)]
#[test]
fn writing_through_links_keeps_them_even_if_their_target_is_missing() {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir().unwrap();
    let place = |name: &str| folder.path().join(name);
    std::fs::create_dir(place("scratch")).unwrap();
    symlink("scratch/next", place("out")).unwrap();
    symlink("target", place("scratch/next")).unwrap();
    for contents in ["made", "replaced"] {
        Replacement::new(&place("out")).unwrap().commit_with(contents.as_bytes()).unwrap();
        assert!(place("out").is_symlink() && place("scratch/next").is_symlink());
        assert_eq!(std::fs::read_to_string(place("scratch/target")).unwrap(), contents);
    }
    for (name, target) in [("lost", "unmounted/file"), ("circle", "circle")] {
        symlink(target, place(name)).unwrap();
        let error = Replacement::new(&place(name)).err().unwrap();
        assert!(error.is_bad_input() && error.to_string().contains(&format!("a link to {target}")), "{error}");
        assert!(place(name).is_symlink());
    }
}

#[test]
fn another_machines_partial_file_is_cleared_only_when_long_idle() {
    let folder = tempfile::tempdir().unwrap();
    let leave = |name: &str, days: u64| {
        let path = folder.path().join(name);
        File::create(&path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        path
    };
    let recent = leave(".itoflow-elsewhere-a.partial", 6);
    let idle = leave(".itoflow-elsewhere-b.partial", 8);
    let locked = leave(".itoflow-elsewhere-c.partial", 8);
    let not_ours = leave(".download.partial", 8);
    let holder = File::open(&locked).unwrap();
    holder.lock().unwrap();
    Replacement::new(&folder.path().join("out.npy")).unwrap();
    assert!(!idle.exists());
    assert!(recent.exists() && locked.exists() && not_ours.exists());
}
