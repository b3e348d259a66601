const ACTIVE_POLLER_MS = 10_000;
const POSTPONE_MS = 60_000;
const STORE_OVER_BYTES = 3 * 2 ** 20;
const OPEN = ['SCHEDULED', 'IN_PROGRESS'];

export const queueOf = (taskType, domain) => (domain === undefined ? taskType : `${domain}:${taskType}`);
export const refusal = (status, message) => Object.assign(new Error(message), { status });

/** Conductor's rules for workflows of tasks in sequence, without retries. contract.ts holds it to the real server. */
export class FakeEngine {
  taskDefs = new Map();
  workflowDefs = new Map();
  workflows = new Map();
  tasks = new Map();
  polls = new Map();
  payloads = new Map();
  logs = new Map();
  #dueAt = new Map();
  #serial = 0;

  constructor(clock) {
    this.clock = clock;
  }

  start({ name, input, taskToDomain }) {
    const workflow = { id: `workflow-${++this.#serial}`, name, input, taskToDomain, status: 'RUNNING', tasks: [] };
    this.workflows.set(workflow.id, workflow);
    this.#scheduleNext(workflow);
    return workflow.id;
  }

  /** Delayed tasks count, as they do on every real store. */
  size(queue) {
    return this.#queued(queue).length;
  }

  ready(queue) {
    return this.#queued(queue).filter((task) => this.#dueAt.get(task) <= this.clock.wall());
  }

  claim(taskType, domain, workerId, count) {
    const now = this.clock.wall();
    this.polls.set(queueOf(taskType, domain), { queueName: taskType, domain, workerId, lastPollTime: now });
    const claimed = [];
    for (const task of this.ready(queueOf(taskType, domain)).slice(0, count)) {
      const running = [...this.tasks.values()].filter((t) => t.taskType === taskType && t.status === 'IN_PROGRESS');
      if (running.length >= (task.taskDefinition.concurrentExecLimit ?? Infinity)) {
        this.#dueAt.set(task, now + POSTPONE_MS);
        continue;
      }
      this.#dueAt.delete(task);
      Object.assign(task, { status: 'IN_PROGRESS', workerId, updateTime: now, startTime: task.startTime || now });
      task.pollCount++;
      claimed.push(task);
    }
    return claimed;
  }

  update({ taskId, status, extendLease, outputData = {}, reasonForIncompletion, callbackAfterSeconds = 0, logs = [] }) {
    const task = this.tasks.get(taskId);
    if (!task) throw refusal(404, `No such task found by id: ${taskId}`);
    if (!status || typeof outputData !== 'object' || Array.isArray(outputData)) throw refusal(500, 'JSON parse error');
    task.updateTime = this.clock.wall();
    if (extendLease || !OPEN.includes(task.status)) return;
    this.logs.set(taskId, [...(this.logs.get(taskId) ?? []), ...logs.slice(0, 10)]);
    Object.assign(task, { outputData, reasonForIncompletion, status: status === 'IN_PROGRESS' ? 'SCHEDULED' : status });
    const workflow = this.workflows.get(task.workflowInstanceId);
    if (status === 'IN_PROGRESS') return void this.#dueAt.set(task, task.updateTime + callbackAfterSeconds * 1000);
    this.#dueAt.delete(task);
    if (status === 'COMPLETED') this.#scheduleNext(workflow);
    else workflow.status = 'FAILED';
  }

  /** What the sweeper does to a task that it read as scheduled, and then finds gone from its queue. */
  queueAgain(taskId) {
    this.#dueAt.set(this.tasks.get(taskId), this.clock.wall());
  }

  /** Timeouts take effect only when a workflow is evaluated. */
  decide(id) {
    const workflow = this.workflows.get(id);
    const task = workflow.tasks.at(-1);
    if (task.status !== 'IN_PROGRESS') return;
    if (this.clock.wall() - task.updateTime < task.responseTimeoutSeconds * 1000) return;
    task.status = 'TIMED_OUT';
    workflow.status = 'TIMED_OUT';
  }

  #queued(queue) {
    return [...this.#dueAt.keys()].filter(({ taskType, domain }) => queueOf(taskType, domain) === queue);
  }

  #domainFor(taskType, list) {
    const domains = list?.split(',') ?? [];
    const polledAt = (domain) => this.polls.get(queueOf(taskType, domain))?.lastPollTime ?? -Infinity;
    const domain = domains.find((each) => this.clock.wall() - polledAt(each) < ACTIVE_POLLER_MS) ?? domains.at(-1);
    return domain === 'NO_DOMAIN' ? undefined : domain;
  }

  #scheduleNext(workflow) {
    const taskType = this.workflowDefs.get(workflow.name).tasks[workflow.tasks.length]?.name;
    if (taskType === undefined) return void (workflow.status = 'COMPLETED');
    const taskDefinition = this.taskDefs.get(taskType);
    const task = {
      taskId: `task-${++this.#serial}`,
      workflowInstanceId: workflow.id,
      taskType,
      taskDefName: taskType,
      taskDefinition,
      domain: this.#domainFor(taskType, workflow.taskToDomain?.[taskType]),
      status: 'SCHEDULED',
      inputData: workflow.input,
      outputData: {},
      retryCount: 0,
      pollCount: 0,
      scheduledTime: this.clock.wall(),
      startTime: 0,
      responseTimeoutSeconds: taskDefinition.responseTimeoutSeconds,
    };
    if (JSON.stringify(task.inputData).length > STORE_OVER_BYTES) {
      this.payloads.set(`${task.taskId}.json`, task.inputData);
      Object.assign(task, { inputData: {}, externalInputPayloadStoragePath: `${task.taskId}.json` });
    }
    workflow.tasks.push(task);
    this.tasks.set(task.taskId, task);
    this.#dueAt.set(task, task.scheduledTime);
  }
}
