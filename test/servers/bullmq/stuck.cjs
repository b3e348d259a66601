module.exports = (job) => job.updateProgress(1).then(() => new Promise(() => setInterval(() => {}, 1000)));
