import { WIDTH } from '../foreground.ts';
import { LOG_HEADER, liveView, logLine, type Moment } from './text.ts';

/** A terminal has the two sizes, unless it reports them as 0. */
export interface Output {
  write(text: string): unknown;
  readonly columns?: number;
  readonly rows?: number;
}

const LOG_EVERY_SECONDS = 2;

/** Draws over itself on a terminal that is large enough, and otherwise writes plain lines. */
export class Screen {
  readonly #output: Output;
  readonly #seconds: number;
  /** One for each second of the run. */
  readonly #history: Moment[] = [];
  #isLogging: boolean;
  #hasHeader = false;
  #drawnLines = 0;

  constructor(output: Output, seconds: number, term = process.env.TERM) {
    this.#output = output;
    this.#seconds = seconds;
    this.#isLogging = term === 'dumb';
  }

  print(lines: string[]): void {
    this.#output.write(`${lines.join('\n')}\n`);
    this.#drawnLines = 0;
  }

  show(moment: Moment): void {
    this.#history.push(moment);
    const view = liveView(this.#history, this.#seconds);
    const { columns = 0, rows = 0 } = this.#output;
    // Lines that have wrapped or scrolled away cannot be drawn over.
    this.#isLogging ||= columns <= WIDTH || rows <= view.length;
    if (this.#isLogging) this.#log(moment);
    else this.#draw(view);
  }

  #draw(view: string[]): void {
    const backToTop = this.#drawnLines > 0 ? `\x1b[${this.#drawnLines}F\x1b[J` : '';
    this.#output.write(`${backToTop}${view.join('\n')}\n`);
    this.#drawnLines = view.length;
  }

  #log(moment: Moment): void {
    if (!this.#hasHeader) this.print([LOG_HEADER]);
    this.#hasHeader = true;
    if ((moment.second - 1) % LOG_EVERY_SECONDS === 0) this.print([logLine(moment)]);
  }
}
