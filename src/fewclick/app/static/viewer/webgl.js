// WebGL's boilerplate.

/** Left bound. @param {WebGL2RenderingContext} gl @param {number} format @param {number} width @param {number} height */
export function makeTexture(gl, format, width, height) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  return texture;
}

export class Program {
  /** @type {Map<string, WebGLUniformLocation | null>} */
  #places = new Map();
  #gl;
  #program;

  /** @param {WebGL2RenderingContext} gl @param {string} vertex @param {string} fragment */
  constructor(gl, vertex, fragment) {
    this.#gl = gl;
    this.#program = gl.createProgram();
    const shaders = [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].map((kind, at) => {
      const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
      gl.shaderSource(shader, at ? fragment : vertex);
      gl.compileShader(shader);
      gl.attachShader(this.#program, shader);
      return shader;
    });
    gl.linkProgram(this.#program);
    if (!gl.getProgramParameter(this.#program, gl.LINK_STATUS) && !gl.isContextLost()) {
      throw new Error(`${gl.getProgramInfoLog(this.#program)} ${shaders.map((own) => gl.getShaderInfoLog(own))}`);
    }
  }

  /** @param {Record<string, WebGLTexture>} textures */
  use(textures) {
    const gl = this.#gl;
    gl.useProgram(this.#program);
    for (const [unit, [name, texture]] of Object.entries(textures).entries()) {
      gl.activeTexture(gl.TEXTURE1 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.uniform1i(this.#place(name), 1 + unit);
    }
    gl.activeTexture(gl.TEXTURE0); // left for uploads
  }

  /** Floats, vectors of them, and 3 × 3 matrices. @param {Record<string, number[]>} uniforms */
  set(uniforms) {
    const gl = this.#gl;
    for (const [name, values] of Object.entries(uniforms)) {
      if (values.length === 9) gl.uniformMatrix3fv(this.#place(name), false, values);
      else
        [gl.uniform1fv, gl.uniform2fv, gl.uniform3fv, gl.uniform4fv][values.length - 1].call(
          gl,
          this.#place(name),
          values,
        );
    }
  }

  /** @param {string} name */
  #place(name) {
    if (!this.#places.has(name)) this.#places.set(name, this.#gl.getUniformLocation(this.#program, name));
    return this.#places.get(name) ?? null;
  }
}

/** For each pixel, 1 + the number of the vertex that shows there, and how far beyond the camera's target it is. */
export class Sheet {
  #gl;
  #depths;

  /** @param {WebGL2RenderingContext} gl @param {number} width @param {number} height */
  constructor(gl, width, height) {
    this.#gl = gl;
    this.texture = makeTexture(gl, gl.RG32UI, width, height);
    this.framebuffer = gl.createFramebuffer();
    this.#depths = gl.createRenderbuffer();
    gl.bindRenderbuffer(gl.RENDERBUFFER, this.#depths);
    gl.renderbufferStorage(gl.RENDERBUFFER, gl.DEPTH_COMPONENT24, width, height);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffer);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, this.texture, 0);
    gl.framebufferRenderbuffer(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.RENDERBUFFER, this.#depths);
  }

  clear() {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffer);
    gl.clearBufferuiv(gl.COLOR, 0, [0, 0, 0, 0]);
    gl.clearBufferfv(gl.DEPTH, 0, [1]);
  }

  /** Four words a pixel of a square, from its lower left; zeros outside. @param {number} x @param {number} y @param {number} side */
  read(x, y, side) {
    const gl = this.#gl;
    const words = new Uint32Array(4 * side * side);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffer);
    gl.readPixels(x, y, side, side, gl.RGBA_INTEGER, gl.UNSIGNED_INT, words);
    return words;
  }

  close() {
    this.#gl.deleteTexture(this.texture);
    this.#gl.deleteRenderbuffer(this.#depths);
    this.#gl.deleteFramebuffer(this.framebuffer);
  }
}
