/** In a program of `startProgram`: closes on SIGTERM, and fails if something then keeps the process alive. */
export function closeOnSignal(close) {
  const onSignal = async () => {
    const report = await close();
    console.log('closed', JSON.stringify(report));
    // It fires only if something else holds the event loop. Every wait that this guards against is longer.
    setTimeout(() => {
      console.log('still alive:', process.getActiveResourcesInfo());
      process.exit(1);
    }, 1500).unref();
  };
  process.once('SIGTERM', () => void onSignal());
}
