// Runs on the audio thread, and hands the page the microphone's samples in frames of 32 ms.

const FRAME = 512;

registerProcessor(
  "frames",
  class extends AudioWorkletProcessor {
    frame = new Float32Array(FRAME);
    filled = 0;
    // The device's rate is brought down to the one asked for by averaging.
    sum = 0;
    count = 0;
    owed = 0;

    constructor({ processorOptions }) {
      super();
      this.step = processorOptions.rate / sampleRate;
    }

    process([[samples = []]]) {
      for (const sample of samples) {
        this.sum += sample;
        this.count += 1;
        this.owed += this.step;
        if (this.owed < 1) continue;
        for (; this.owed >= 1; this.owed -= 1) this.put(this.sum / this.count);
        this.sum = this.count = 0;
      }
      return true;
    }

    put(sample) {
      this.frame[this.filled++] = sample;
      if (this.filled < FRAME) return;
      this.port.postMessage(this.frame.slice());
      this.filled = 0;
    }
  },
);
