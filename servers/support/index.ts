export { type Certificate, makeCertificate } from './certificate.ts';
export { type Child, type ChildOptions, freeze, run, serverUser, startChild } from './child.ts';
export { cachedFolder, cacheFolder, removeFolder, tempFolder } from './folders.ts';
export { condaPackage, debianPackage, findProgram, mavenDependencies, npmPackages } from './install.ts';
export { freePort, LOOPBACK, portIsOpen } from './ports.ts';
export { type Restartable, restartable } from './restartable.ts';
export { waitUntil } from './wait.ts';
export { copyProjectWith, npmPackage, runSuiteWith } from './peers.ts';
