# Builds a release's files, and attaches them to the tag's release on GitHub.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the pinned tools
        run: make .venv/installed
      - name: Check that the tag names this version
        run: |
          version=$(.venv/bin/hatchling version)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but node_labeler.__version__ is $version. Correct one of them." >&2
            exit 1
          fi
      - name: Build the wheel
        run: .venv/bin/hatchling build --target wheel --directory dist
      - name: Build the package with that wheel
        run: |
          .venv/bin/pip install --no-deps --no-index dist/*.whl
          .venv/bin/node-labeler package --output dist
      - name: Write the checksums
        working-directory: dist
        run: sha256sum -- *.whl *.zip template.yaml | tee SHA256SUMS
      - uses: actions/upload-artifact@v7
        with:
          name: node-labeler-${{ github.ref_name }}
          path: dist/
          if-no-files-found: error
  # Only this job may write, and it runs none of the project's code or its dependencies'.
  attach:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: node-labeler-${{ github.ref_name }}
      - name: Check the files
        run: sha256sum --check SHA256SUMS
      # Users pin these files, so the upload fails rather than replace one.
      - name: Attach them
        run: |
          if gh release view "$GITHUB_REF_NAME" > /dev/null; then
            gh release upload "$GITHUB_REF_NAME" ./*
          else
            gh release create "$GITHUB_REF_NAME" ./* --verify-tag --title "$GITHUB_REF_NAME" \
              --notes "CHANGELOG.md says what changed, and what to do before you upgrade."
          fi
