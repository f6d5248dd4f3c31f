//! Java's main classes, tests and benchmarks, in Maven's and Gradle's projects or in none. The build tool
//! only compiles and gives the class path, so that it is no part of the profile.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::building::{BuildError, Builder};
use super::tokens::Language;
use super::{
    Found, Kind, Recipe, Role, Tree, folder_with, folders_with, lone, marks, path_name, relative, stem, tree,
    words,
};
use crate::config::Target;

pub(super) const GRADLE_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Class {
    pub(super) module: PathBuf,
    source: PathBuf,
    /// With its closing dot, or empty.
    package: String,
    tool: Kind,
}

pub(super) fn find(tree: &Tree) -> Vec<Found> {
    let has_main = |path: &&PathBuf| {
        let text = tree::text(path);
        text.contains("void main") && marks::of_text(path, &text).iter().any(|mark| mark.case.is_none())
    };
    let classes = tree.ending("java").filter(has_main).filter_map(|path| owner(&tree.root, path, None));
    classes.filter(|found| found.kind != Kind::File).collect()
}

pub(super) fn owner(root: &Path, path: &Path, case: Option<&str>) -> Option<Found> {
    let package = marks::package(&tree::text(path), Language::Java).map_or(String::new(), |it| it + ".");
    let project = folder_with(root, path, &[POM, GRADLE_FILES[0], GRADLE_FILES[1]]);
    let (module, tool) = match project {
        Some(module) if module.join(POM).is_file() => (module, Kind::Maven),
        // A Gradle project needs no build file of its own.
        Some(above) => {
            let sources =
                path.ancestors().take_while(|&it| it != above).filter(|it| it.ends_with("src")).last();
            (sources.and_then(Path::parent).unwrap_or(above), Kind::Gradle)
        }
        // Nothing says where a test's libraries are.
        None if case.is_some_and(|case| !case.ends_with(".main")) => return None,
        None => (top_package(path, &package)?, Kind::File),
    };
    let name = if case.is_none() && project.is_some() {
        format!("{package}{}", stem(path))
    } else {
        path_name(root, path)?
    };
    let class = Class { module: module.to_owned(), source: path.to_owned(), package, tool };
    let role = if class.source_set() == "main" { Role::Main } else { Role::Test };
    Some(Found::new(name, tool, format!("main class in {}", relative(root, path)), role, Recipe::Jvm(class)))
}

impl Class {
    pub(super) fn build(
        &self,
        builder: &mut Builder,
        case: Option<&str>,
        options: &[String],
    ) -> Result<Target, BuildError> {
        let mut marks = marks::of_file(&self.source).into_iter();
        let role = match case {
            Some(case) => {
                marks.find(|it| it.case.as_deref() == Some(case)).ok_or_else(|| lone::no_case(case))?.role
            }
            None => Role::Main,
        };
        let folder = builder.folder("java", &self.module)?;
        let mut class_path = match self.tool {
            Kind::Maven => self.maven(builder, &folder, options)?,
            Kind::Gradle => self.gradle(builder, &folder, options)?,
            _ => String::new(),
        };
        // A demonstration beside a project is often outside what its tool compiles.
        let compiled = format!("{}{}.class", self.package.replace('.', "/"), stem(&self.source));
        if class_path.is_empty()
            || !class_path.split(':').any(|entry| Path::new(entry).join(&compiled).is_file())
        {
            class_path = format!("{}:{class_path}", folder.display()).trim_end_matches(':').to_owned();
            let mut javac = Command::new(jdk_tool("javac"));
            javac.args(["-g", "-d"]).arg(&folder).arg("-cp").arg(&class_path);
            javac.arg("-sourcepath").args(top_package(&self.source, &self.package));
            builder.run(javac.args(options.iter().filter(|_| self.tool == Kind::File)).arg(&self.source))?;
        }
        let own = stem(&self.source);
        let (class, method) = case.and_then(|case| case.rsplit_once('.')).unwrap_or((&own, "main"));
        let class = format!("{}{class}", self.package);
        let text = tree::text(&self.source);
        let start = match role {
            Role::Benchmark => {
                let only = format!("^{}$", marks::escaped(&format!("{}.{method}", class.replace('$', "."))));
                words(["org.openjdk.jmh.Main", "-f", "1", &only])
            }
            Role::Test if text.contains("org.testng") => {
                words(["org.testng.TestNG", "-methods", &format!("{class}.{method}")])
            }
            Role::Test => {
                let is_jupiter = text.contains("org.junit.jupiter");
                if is_jupiter && self.tool == Kind::Maven {
                    class_path = self.with_jupiter(builder, class_path, options)?;
                }
                let (name, runner) = if is_jupiter { JUPITER } else { JUNIT_4 };
                let source = folder.join(name).with_extension("java");
                fs::write(&source, runner)?;
                let mut javac = Command::new(jdk_tool("javac"));
                javac.args(["-proc:none", "-nowarn", "-cp", &class_path, "-d"]);
                builder.run(javac.arg(&folder).arg(source))?;
                class_path = format!("{class_path}:{}", folder.display());
                words([name, &class, method])
            }
            _ => vec![class],
        };
        let cwd = if role == Role::Main { PathBuf::new() } else { self.module.clone() };
        let checks = (role == Role::Test).then(|| "-ea".to_owned());
        let args = checks.into_iter().chain(words(["-cp", &class_path])).chain(start).collect();
        Ok(Target { program: jdk_tool("java"), args, cwd, ..Target::default() })
    }

    fn source_set(&self) -> String {
        let parts = self.source.strip_prefix(self.module.join("src")).into_iter().flatten();
        match Vec::from_iter(parts)[..] {
            [set, language, _, ..] if language == "java" => set.to_string_lossy().into_owned(),
            _ => "main".to_owned(),
        }
    }

    /// From the project above, if that has this as a module, so that its siblings need not be installed.
    fn maven(&self, builder: &mut Builder, folder: &Path, options: &[String]) -> Result<String, BuildError> {
        let mut top = &*self.module;
        for above in folders_with(builder.root, &self.module, &[POM]) {
            let (text, module) = (tree::text(&above.join(POM)), relative(above, top));
            if ["<", "/<"].iter().any(|end| text.contains(&format!("<module>{module}{end}"))) {
                top = above;
            }
        }
        let (is_test, list) = (self.source_set() != "main", folder.join("class-path"));
        let mut maven = self.tool(builder.root, "mvnw", "mvn");
        maven.current_dir(top).args(["--batch-mode", "--quiet", "-Dmaven.compiler.debug=true"]);
        if top != self.module {
            maven.args(["--also-make", "--projects", &relative(top, &self.module)]);
        }
        // Each module writes the list in turn, and this one is the last.
        maven.arg(format!("-Dmdep.outputFile={}", list.display())).arg("-Dmdep.regenerateFile=true");
        maven.args(options).arg(if is_test { "test-compile" } else { "compile" });
        maven.args((!is_test).then_some("-DincludeScope=runtime"));
        builder.run(maven.arg(format!("{DEPENDENCY_PLUGIN}:build-classpath")))?;
        let own = is_test.then_some("target/test-classes").into_iter().chain(["target/classes"]);
        let own = own.map(|classes| self.module.join(classes).to_string_lossy().into_owned());
        let libraries = Some(tree::text(&list).trim().to_owned()).filter(|list| !list.is_empty());
        Ok(own.chain(libraries).collect::<Vec<_>>().join(":"))
    }

    /// Maven's own test runner brings JUnit's launcher and engine, so few projects depend on them.
    fn with_jupiter(
        &self,
        builder: &mut Builder,
        path: String,
        options: &[String],
    ) -> Result<String, BuildError> {
        let mut complete = path.clone();
        for (group, known, wanted) in [
            ("platform", "junit-platform-commons", "junit-platform-engine"),
            ("platform", "junit-platform-commons", "junit-platform-launcher"),
            ("jupiter", "junit-jupiter-api", "junit-jupiter-engine"),
        ] {
            let Some(jar) = path.split(':').find(|jar| jar.contains(known) && !path.contains(wanted)) else {
                continue;
            };
            let sibling = jar.replace(known, wanted);
            if !Path::new(&sibling).is_file() {
                let version = jar.rsplit('/').nth(1).unwrap_or_default();
                let mut maven = self.tool(builder.root, "mvnw", "mvn");
                maven.current_dir(&self.module).args(["--batch-mode", "--quiet"]).args(options);
                builder.run(
                    maven
                        .arg(format!("-Dartifact=org.junit.{group}:{wanted}:{version}"))
                        .arg(format!("{DEPENDENCY_PLUGIN}:get")),
                )?;
            }
            complete = format!("{complete}:{sibling}");
        }
        Ok(complete)
    }

    fn gradle(&self, builder: &mut Builder, folder: &Path, options: &[String]) -> Result<String, BuildError> {
        let (script, list) = (folder.join("class-path.gradle"), folder.join("class-path"));
        fs::write(&script, include_str!("jvm/class-path.gradle"))?;
        fs::write(&list, "")?;
        let mut gradle = self.tool(builder.root, "gradlew", "gradle");
        gradle.current_dir(&self.module).args(["--console=plain", "--init-script"]).arg(script);
        gradle.arg(format!("-Pdlight.module={}", self.module.display()));
        gradle.arg(format!("-Pdlight.list={}", list.display()));
        gradle.arg(format!("-Pdlight.source={}", self.source.display()));
        builder.run(gradle.args(options).arg("dlightClassPath"))?;
        Ok(tree::text(&list))
    }

    /// The project's wrapper, which knows the version that it needs, else the one on `PATH`.
    fn tool(&self, root: &Path, wrapper: &str, installed: &str) -> Command {
        let Some(folder) = folder_with(root, &self.source, &[wrapper]) else {
            return Command::new(installed);
        };
        // Archives and some checkouts lose its permission to run.
        let mut shell = Command::new("bash");
        shell.arg(folder.join(wrapper));
        shell
    }
}

const POM: &str = "pom.xml";
/// In full, or Maven fetches every plugin of the project to look for the prefix.
const DEPENDENCY_PLUGIN: &str = "org.apache.maven.plugins:maven-dependency-plugin";
const JUNIT_4: (&str, &str) = ("OneJUnit4Test", include_str!("jvm/OneJUnit4Test.java"));
const JUPITER: (&str, &str) = ("OneJupiterTest", include_str!("jvm/OneJupiterTest.java"));

/// The folder at which a source's packages start.
fn top_package<'a>(source: &'a Path, package: &str) -> Option<&'a Path> {
    source.ancestors().nth(1 + package.matches('.').count())
}

/// Of the JDK that Maven and Gradle use.
fn jdk_tool(name: &str) -> PathBuf {
    let own = std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join(name));
    own.filter(|path| path.is_file()).unwrap_or_else(|| name.into())
}
