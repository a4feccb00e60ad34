# yaml-language-server: $schema=../docs/benchlog.schema.json
# "make suite" runs this. Commands run in this file's folder.
title: benchlog's examples

benchmarks:
  digits:
    title: Digits training
    group: Models
    description: A small network learns handwritten digits, with and without tinygrad's JIT.
    priority: 1
    run: python digits.py
    env: {STEPS: 100}
    matrix: {JIT: [0, 1]}
    baseline: {JIT: 0}

  distilgpt2:
    title: DistilGPT-2
    group: Models
    description: Generates one token at a time. It downloads its weights from huggingface.co.
    run: python distilgpt2.py
    timeout: 10min

  resnet18:
    title: ResNet-18
    group: Models
    run: python resnet18.py
    active: false # "--only resnet18" runs it all the same.

  # These two need PyTorch and more, which docs/training.md lists.
  finetune:
    title: Fine-tune MiniLM
    group: Models
    run: python finetune.py
    active: false

  serve:
    title: Serve MiniLM
    group: Models
    metric: request_wall
    setup: python finetune.py --steps 20
    service: python serve.py
    run: python serve_client.py
    active: false

  gzip:
    title: Compress numbers
    group: Commands
    metric: command_wall
    precheck: gzip --version
    setup: mkdir -p "$BENCHLOG_DIR/data" && seq 1000000 > "$BENCHLOG_DIR/data/numbers"
    rerun_setup: true
    run: gzip -$LEVEL < "$BENCHLOG_DIR/data/numbers" | wc -c | sed 's/.*/wrote & bytes/'
    patterns: {size: "wrote {}"}
    repeats: 3
    matrix: {LEVEL: [1, 6, 9]}
    baseline: {LEVEL: 6}

suite:
  site: ../.benchlog/site
  archive: ../.benchlog/archives
  after:
    measure the site:
      needs: [site]
      run: 'echo "Size: $(du -sh ../.benchlog/site | cut -f1)" > "$BENCHLOG_REPORT"'
