//! What is written is what is read, however the file is cut or damaged.

use std::fs;
use std::path::Path;

use dlight_experiment::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const SHAPES: [Shape; 4] = [Shape::Point, Shape::Interval, Shape::Lifetime, Shape::Aggregate];

/// A run with one kind of each shape, and a chunk for each list of values.
fn chunks(lists: &[Vec<i64>]) -> Vec<Vec<Record>> {
    let mut builder = Builder::default();
    let run = builder.run(Run { command: vec!["app".into()], ..Run::default() });
    let process = builder.process(Process { run, pid: 7, name: "app".into(), ..Process::default() });
    let thread = builder.thread(Thread { process, tid: 7, ..Thread::default() });
    let module = builder.module(Module { path: "/app".into(), build_id: vec![1, 2] });
    let kinds = SHAPES.map(|shape| {
        let fields = vec![Field { name: "value".into(), form: Form::Number(Unit::Count), column: 0 }];
        let (name, description, dlet) = (format!("{shape:?}"), String::new(), String::new());
        builder.kind(Kind {
            name,
            description,
            dlet,
            shape,
            sampled: false,
            columns: 1,
            fields,
            metrics: vec![],
            lane: Lane::default(),
        })
    });
    let mut chunks = vec![builder.take()];
    let mut time = 0;
    for values in lists {
        for &value in values {
            time += 10;
            let (location, _) = builder.location(module, value as u64 % 16);
            let stack = builder.stack(StackId::EMPTY, location);
            let positions = kinds.map(|kind| {
                builder.event(kind, Event { time, duration: 5, thread, stack, values: &[value] })
            });
            if value % 2 == 0 {
                builder.end(kinds[2], positions[2], time + 1);
            }
        }
        builder.note(Record::Elapsed(run, time));
        chunks.push(builder.take());
    }
    chunks
}

fn write(path: &Path, chunks: &[Vec<Record>]) -> Writer {
    let mut writer = Writer::create(path).unwrap();
    chunks.iter().for_each(|chunk| writer.write(chunk).unwrap());
    writer
}

fn applied(chunks: &[Vec<Record>]) -> Experiment {
    let mut experiment = Experiment::default();
    chunks.concat().into_iter().for_each(|record| experiment.apply(record).unwrap());
    experiment
}

fn lists() -> impl Strategy<Value = Vec<Vec<i64>>> {
    let value = prop_oneof![Just(4), 0..100i64, any::<i64>()];
    prop::collection::vec(prop::collection::vec(value, 0..20), 1..5)
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_shape_keeps_its_values(lists in lists()) {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("a"), &chunks(&lists));
        let (reader, experiment) = Reader::open(&folder.path().join("a")).unwrap();
        prop_assert_eq!(reader.tail(), &Tail::Clean);
        let values = lists.concat();
        for events in &experiment.events {
            prop_assert_eq!(&(0..events.len()).map(|index| events.columns[0].get(index)).collect::<Vec<_>>(), &values);
        }
        let ends = values.iter().zip(1..).map(|(value, count)| if value % 2 == 0 { count * 10 + 1 } else { NEVER });
        prop_assert_eq!(&experiment.events[2].ends, &ends.collect::<Vec<_>>());
    }

    #[test]
    fn a_cut_or_damaged_file_is_refused_or_is_its_first_chunks(lists in lists(), at: prop::sample::Index, flip: u8) {
        let (folder, chunks) = (tempfile::tempdir().unwrap(), chunks(&lists));
        let path = folder.path().join("a");
        write(&path, &chunks);
        let mut bytes = fs::read(&path).unwrap();
        let at = at.index(bytes.len());
        if flip < 128 { bytes.truncate(at) } else { bytes[at] ^= flip }
        fs::write(&path, bytes).unwrap();
        if let Ok((reader, experiment)) = Reader::open(&path) {
            prop_assert!((1..chunks.len()).any(|count| applied(&chunks[..count]) == experiment));
            let is_damaged = matches!(reader.tail(), Tail::Damaged { .. });
            prop_assert_eq!(is_damaged, flip >= 128);
        }
    }
}

#[test]
fn a_reader_follows_a_file_until_its_writer_has_gone() {
    let (folder, chunks) = (tempfile::tempdir().unwrap(), chunks(&[vec![1, 2], vec![3]]));
    let path = folder.path().join("a");
    let mut writer = write(&path, &chunks[..2]);
    let (mut reader, mut experiment) = Reader::open(&path).unwrap();
    assert_eq!((reader.tail(), experiment.events[0].len()), (&Tail::Growing, 2));
    assert!(!reader.read_more(&mut experiment).unwrap());
    assert!(matches!(Writer::check_replaceable(&path), Err(WriteError::Busy(_))));
    writer.write(&chunks[2]).unwrap();
    drop(writer);
    assert!(reader.read_more(&mut experiment).unwrap());
    assert_eq!((reader.tail(), experiment), (&Tail::Clean, applied(&chunks)));
    assert!(Writer::check_replaceable(&path).is_ok());
}

#[test]
fn more_events_than_a_block_holds_all_arrive() {
    let experiment = applied(&chunks(&[(0..70_000).collect()]));
    assert_eq!((experiment.events[2].len(), experiment.events[2].ended.len()), (70_000, 35_000));
}

#[test]
fn a_record_that_names_what_does_not_exist_is_refused() {
    let mut experiment = applied(&chunks(&[]));
    let stray = Thread { process: ProcessId(1), ..Thread::default() };
    assert_eq!(experiment.apply(Record::Thread(stray)), Err(Invalid("process")));
    assert_eq!(experiment.apply(Record::Location(ModuleId(1), 0)), Err(Invalid("module")));
    assert_eq!(experiment.apply(Record::Elapsed(RunId(1), 0)), Err(Invalid("run")));
}

#[test]
fn a_chunk_or_a_block_past_its_limit_is_damage_and_what_came_before_stands() {
    let (folder, chunks) = (tempfile::tempdir().unwrap(), chunks(&[vec![1]]));
    let path = folder.path().join("a");
    write(&path, &chunks);
    let sound = fs::read(&path).unwrap();
    let tail_after = |stored: &[u8], sizes: [usize; 2]| {
        let head = [sizes[0] as u32, sizes[1] as u32, crc32fast::hash(stored)].map(u32::to_le_bytes).concat();
        fs::write(&path, [&sound, &head, &crc32fast::hash(&head).to_le_bytes()[..], stored].concat())
            .unwrap();
        let (reader, experiment) = Reader::open(&path).unwrap();
        (reader.tail().clone(), experiment == applied(&chunks))
    };
    assert_eq!(tail_after(&[], [64 << 20, 0]), (Tail::Cut, true));
    for sizes in [[(64 << 20) + 1, 0], [0, (64 << 20) + 1]] {
        assert!(matches!(tail_after(&[], sizes), (Tail::Damaged { .. }, true)));
    }
    let with_stacks = |count: u32, records: usize| {
        // `Stacks`, and two columns that each repeat one value.
        let plain = postcard::to_stdvec(&(18_u8, (0_u8, 1_i64, count), (0_u8, 0_i64, count))).unwrap();
        let plain = plain.repeat(records);
        let stored = zstd::bulk::compress(&plain, 1).unwrap();
        tail_after(&stored, [stored.len(), plain.len()])
    };
    assert_eq!(with_stacks(65_536, 1), (Tail::Clean, false));
    assert!(
        matches!(with_stacks(65_537, 1), (Tail::Damaged { cause, .. }, true) if cause.contains("block size"))
    );
    assert!(
        matches!(with_stacks(65_536, 100_000).0, Tail::Damaged { cause, .. } if cause.contains("expands"))
    );
}

#[test]
fn no_cut_and_no_flipped_bit_of_a_finished_file_goes_unreported() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), include_bytes!("released/1.dlight"));
    let is_reported = |bytes: &[u8]| {
        fs::write(folder.path().join("a"), bytes).unwrap();
        let opened = Reader::open(&folder.path().join("a"));
        !opened.is_ok_and(|(reader, experiment)| *reader.tail() == Tail::Clean && experiment.is_complete())
    };
    assert!(!is_reported(whole));
    for at in 0..whole.len() {
        assert!(is_reported(&whole[..at]), "cut at {at}");
        for bit in 0..8 {
            let mut bytes = *whole;
            bytes[at] ^= 1 << bit;
            assert!(is_reported(&bytes), "bit {bit} of byte {at}");
        }
    }
}
