import { createHash } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { run } from './child.ts';
import { cachedFolder, cacheFolder, tempFolder } from './folders.ts';

/** Looks in `folders`, then on the PATH, then where Debian keeps servers. */
export function findProgram(program: string, folders: readonly string[] = []): string | undefined {
  return [...folders, ...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

/**
 * The path of `program`, after installing Debian's package `name` if it is missing.
 * `folders` lists where else the package may put it.
 */
export async function debianPackage(
  name: string,
  program: string,
  folders: () => string[] = () => [],
): Promise<string> {
  const present = findProgram(program, folders());
  if (present) return present;
  if (process.getuid?.() !== 0 || !findProgram('apt-get')) {
    throw new Error(
      `${program} is missing, and installing it takes root and apt-get. ` +
        `Run "sudo apt-get install ${name}", or put ${program} on the PATH.`,
    );
  }
  console.error(`Installing ${name} with apt-get.`);
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  // Two suites may install at once, and apt-get does not wait for another's update.
  const apt = (...args: string[]): Promise<string> =>
    run('flock', [cacheFolder('apt'), 'apt-get', '-qy', '-o', 'DPkg::Lock::Timeout=300', ...args], { env });
  await apt('update');
  await apt('install', '--no-install-recommends', name);
  return required(program, `The package ${name} does not hold it.`, folders());
}

/** The path of `program`, after installing a conda-forge package into the cache if it is missing. */
export async function condaPackage(spec: string, program: string): Promise<string> {
  const present = findProgram(program);
  if (present) return present;
  const folder = await cachedFolder(`conda-${spec.replaceAll(/[^\w.-]/g, '-')}`, (target) => {
    const micromamba = required('micromamba', `Install it, or put ${program} on the PATH.`);
    console.error(`Installing ${spec} from conda-forge.`);
    const channel = ['--override-channels', '-c', 'conda-forge'];
    return run(micromamba, ['create', '-q', '-y', '-p', join(target, 'env'), ...channel, spec]);
  });
  return required(program, `The package ${spec} does not hold it.`, [join(folder, 'env', 'bin')]);
}

/**
 * A cached folder of jars: the given `group:artifact:version` coordinates and all that they need
 * at run time. `pomExtra` is further XML for the project, such as `<dependencyManagement>`.
 */
export async function mavenDependencies(name: string, coordinates: readonly string[], pomExtra = ''): Promise<string> {
  const dependencies = coordinates.map((coordinate) => {
    const [group, artifact, version] = coordinate.split(':');
    return `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId>
      <version>${version}</version></dependency>`;
  });
  const pom = `<project><modelVersion>4.0.0</modelVersion>
    <groupId>flyball</groupId><artifactId>${name}</artifactId><version>0</version>
    ${pomExtra}<dependencies>${dependencies.join('')}</dependencies></project>`;
  return cachedFolder(`maven-${name}-${digestOf(pom)}`, async (folder) => {
    const mvn = await debianPackage('maven', 'mvn');
    const cwd = tempFolder('maven');
    writeFileSync(join(cwd, 'pom.xml'), pom);
    console.error(`Fetching ${name} with Maven.`);
    const copy = ['dependency:copy-dependencies', '-DincludeScope=runtime'];
    await run(mvn, ['-B', '-q', ...copy, `-DoutputDirectory=${folder}`], { cwd });
  });
}

/** A cached project folder in which the given `name@version` packages are installed. */
export function npmPackages(name: string, specs: readonly string[]): Promise<string> {
  return cachedFolder(`npm-${name}-${digestOf(specs.join())}`, (cwd) => {
    writeFileSync(join(cwd, 'package.json'), '{}');
    return run('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', ...specs], { cwd });
  });
}

const digestOf = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 12);

function required(program: string, advice: string, folders?: string[]): string {
  const path = findProgram(program, folders);
  if (!path) throw new Error(`${program} is missing. ${advice}`);
  return path;
}
