import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './child.ts';
import { tempFolder } from './folders.ts';
import { debianPackage } from './install.ts';
import { LOOPBACK } from './ports.ts';

export interface Certificate {
  readonly cert: Buffer;
  readonly key: Buffer;
  readonly certPath: string;
  readonly keyPath: string;
}

/** A new self-signed certificate for the loopback address, which serves as authority, server and client. */
export async function makeCertificate(): Promise<Certificate> {
  const folder = tempFolder('tls');
  const [certPath, keyPath] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', keyPath];
  const subject = ['-subj', `/CN=${LOOPBACK}`, '-addext', `subjectAltName=IP:${LOOPBACK}`];
  await run(await debianPackage('openssl', 'openssl'), [
    'req',
    '-x509',
    '-days',
    '2',
    ...key,
    ...subject,
    '-out',
    certPath,
  ]);
  return { cert: readFileSync(certPath), key: readFileSync(keyPath), certPath, keyPath };
}
