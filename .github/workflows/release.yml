name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04 }
          - { os: windows-2025, program: ecgwin/ecgwin.exe }
          - { os: macos-26, program: ECGWin.app/Contents/MacOS/ecgwin }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - if: runner.os == 'Linux'
        # The package needs a glibc as new as its builder's, and the runner's is newer than Debian 12's.
        name: Build on Debian 12
        run: |
          docker run --rm -v "$PWD:/source" -w /source "python:$(cat .python-version)-bookworm" sh -ec '
            apt-get update
            apt-get install -y libegl1 libgl1 libxkbcommon0 libdbus-1-3 libportaudio2
            pip install uv
            python installers/build.py'
      - if: runner.os == 'Linux'
        name: Install and run the package
        run: |
          sudo apt-get update
          sudo apt-get install -y debian-archive-keyring debootstrap desktop-file-utils xdotool xvfb
          sudo installers/linux/check.sh dist/*.deb
      - if: runner.os != 'Linux'
        uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - if: runner.os != 'Linux'
        run: |
          pip install uv
          python installers/build.py
      - if: runner.os != 'Linux'
        name: Import, analyze and report with the frozen program
        run: |
          ecgwin="build/installer/frozen/${{ matrix.program }}"
          python -c "for i in range(7200): print(int(i % 300 < 9))" > pulses.txt
          "$ecgwin" import pulses.txt --rate 360 --analyze
          "$ecgwin" export 1 --format pdf --out report.pdf
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist/*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
