benchmarks: {gpt2: {run: echo in 5 s, patterns: {step_wall: "in {}"}, visualization: "true"}}
