# Everything needed to build, lint and test Pith. `tools/dev` installs it; so can any conda tool.
name: pith
channels:
  - conda-forge
dependencies:
  # Build
  - cxx-compiler=2.0
  - binutils
  - cmake=4.4
  - ninja=1.13
  - ccache=4
  # Libraries. libonnx fixes the version of libprotobuf.
  - libonnx=1.22
  - libprotobuf
  - flatbuffers=25.12
  - libhwy=1.4
  - gflags=2.3
  - fmt=12
  - xxhash=0.8
  - nlohmann_json=3.12
  - rapidjson >=1.1.0.post20240409  # reads what people type: comments and trailing commas
  - miniz=3
  - libjpeg-turbo=3
  - libpng=1.6
  - reproc-cpp=14
  - onnxruntime-cpp 1.24.* *cpu*  # for its header. The library that Pith brings is the one below
  # Tests and lint
  - gtest=1.18
  - clang-tools=22
  - clang-22  # the compiler headers that clang-tidy needs
  - python=3.11
  - pip
  - numpy=2
  - onnx=1.22
  - huggingface_hub=1
  - tokenizers=0
  - pytest=9
  - pytest-xdist=3
  - selenium=4
  - ruff=0.16
  - mypy=2.3
  - pip:
      - onnxruntime==1.32.0  # the judge of the tests and of `pith verify`; conda-forge's is older
      - pillow==12.3.0  # makes the tests' pictures
      - jinja2==3.1.6  # renders the chat template of examples/generate.py
      - markupsafe==3.0.3  # for jinja2
