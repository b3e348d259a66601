// The routes that set up and inspect work on a Conductor server, for tests and benchmarks.
import { waitUntil } from './support/index.ts';

export interface TaskRecord {
  taskId: string;
  status: string;
  domain?: string;
  scheduledTime: number;
  startTime: number;
}

export interface WorkflowRecord {
  status: string;
  createTime: number;
  endTime: number;
  tasks: TaskRecord[];
}

export class ConductorApi {
  readonly url: string;

  constructor(url: string) {
    this.url = url;
  }

  /** The answer as JSON if it is that, and otherwise as text. */
  async call<Answer>(method: string, path: string, body?: unknown): Promise<Answer> {
    const request = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
    const response = await fetch(`${this.url}/api${path}`, request);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path.slice(0, 80)} got ${response.status}: ${text.slice(0, 300)}`);
    return response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : (text as Answer);
  }

  /** A workflow of tasks in sequence, each with the fields of `step`. Each gets its input `value`, and by default is never retried. */
  async define(
    name: string,
    taskTypes: readonly string[] = [name],
    taskDef: object = {},
    step: object = {},
  ): Promise<void> {
    const defaults = { retryCount: 0, timeoutSeconds: 0, responseTimeoutSeconds: 3600 };
    const definitions = taskTypes.map((type) => ({ name: type, ...defaults, ...taskDef }));
    await this.call('POST', '/metadata/taskdefs', definitions);
    const inputParameters = { value: '${workflow.input.value}' };
    const tasks = taskTypes.map((type) => ({
      name: type,
      taskReferenceName: type,
      type: 'SIMPLE',
      inputParameters,
      ...step,
    }));
    const workflows = [{ name, version: 1, schemaVersion: 2, tasks }];
    // A busy SQLite store can fail this write, and the server answers 200 all the same.
    await waitUntil(`${name} is defined`, async () => {
      const stored = await this.call<{ bulkSuccessfulResults: string[] }>('PUT', '/metadata/workflow', workflows);
      return stored.bulkSuccessfulResults.includes(name);
    });
  }

  /** Resolves with the workflow's id. */
  start(name: string, value?: unknown, taskToDomain?: Record<string, string>): Promise<string> {
    return this.call('POST', '/workflow', { name, version: 1, input: { value }, taskToDomain });
  }

  workflow(id: string, includeTasks = true): Promise<WorkflowRecord> {
    return this.call('GET', `/workflow/${id}?includeTasks=${includeTasks}`);
  }
}
