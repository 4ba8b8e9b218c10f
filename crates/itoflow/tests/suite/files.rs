//! Files as people save them, and files as we write them.

use std::path::Path;

use itoflow::files::StartFile;
use itoflow::ndarray::{Array2, array};
use itoflow::{Grid, Model, Result, Save};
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
fn a_grid_file_is_one_row_or_one_column() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for text in ["0\n0.5\n2.0\n", "t\n0\n0.5\n2", "0, 0.5, 2\n", "0 0.5 2"] {
        std::fs::write(&file, text).unwrap();
        let grid = Grid::read(&file).unwrap();
        assert_eq!((grid.steps(), grid.time(1)), (2, 0.5));
    }
}

fn read_npy(source: impl std::io::Read) -> (Vec<u64>, Vec<f64>) {
    let file = npyz::NpyFile::new(source).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

#[test]
fn each_output_format_holds_exactly_the_solution() {
    let folder = tempfile::tempdir().unwrap();
    let open = |name: &str| std::fs::File::open(folder.path().join(name)).unwrap();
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
        assert!(entry("states.npy") == states && entry("times.npy").1 == solution.times);
        assert!(
            entry("observables.npy").1.iter().eq(&solution.observables)
                && entry("param_σ.npy").1[paths as usize] == 2.0
        );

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
    assert_eq!((std::fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()), (b"old".to_vec(), 1));
}
