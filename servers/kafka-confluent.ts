// The Confluent client is a native addon, so it is built in the cache and never by the project's own install.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { cachedFolder, findProgram, run } from './support/index.ts';

const PACKAGE = '@confluentinc/kafka-javascript';
const LATEST = '1.11.1';
const LIBRDKAFKA = 'librdkafka=2.14.1';

/** Links to conda-forge's librdkafka, which takes a minute where compiling the bundled one takes five. */
async function buildFromSource(cwd: string, micromamba: string): Promise<void> {
  const prefix = join(cwd, 'librdkafka');
  await run(micromamba, ['create', '-q', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', LIBRDKAFKA]);
  const env = {
    ...process.env,
    npm_config_build_from_source: 'true',
    // Node's own headers, in place of a download.
    npm_config_nodedir: dirname(dirname(process.execPath)),
    BUILD_LIBRDKAFKA: '0',
    CXXFLAGS: `-I${prefix}/include/librdkafka`,
    LDFLAGS: `-L${prefix}/lib -Wl,-rpath,${prefix}/lib`,
  };
  await run('npm', ['rebuild', PACKAGE], { cwd, env });
}

/** The package's folder, installed first if need be. Without micromamba it takes the makers' prebuilt binary. */
export async function installConfluent(version: string = process.env.CONFLUENT_VERSION ?? LATEST): Promise<string> {
  const folder = await cachedFolder(`confluent-${version}-abi${process.versions.modules}`, async (cwd) => {
    console.error(`Installing ${PACKAGE}.`);
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ private: true, dependencies: { [PACKAGE]: version } }));
    await run('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd });
    const micromamba = findProgram('micromamba');
    await (micromamba ? buildFromSource(cwd, micromamba) : run('npm', ['rebuild', PACKAGE], { cwd }));
    createRequire(`${cwd}/`)(PACKAGE);
  });
  return join(folder, 'node_modules', PACKAGE);
}
