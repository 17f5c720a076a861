// Draws the twin with WebGL. Without it the stage stays hidden, and the still pictures remain.
const scene = JSON.parse(document.getElementById("scene").textContent);
const [stage, tinted, playing] = ["stage", "tinted", "playing"].map((id) => document.getElementById(id));
const sliders = [...stage.querySelectorAll("input[type=range]")];
const canvas = stage.querySelector("canvas");
const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true });
const eye = { heading: -33, elevation: 25, distance: 3.2 };

const VERTEX = `#version 300 es
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec3 normal;
  layout(location = 2) in vec2 uv;
  uniform mat4 eyeFromPart;
  uniform float aspect;
  out vec2 place;
  out float light;
  void main() {
    vec3 p = (eyeFromPart * vec4(position, 1)).xyz;
    gl_Position = vec4(3.0 * p.x / aspect, 3.0 * p.y, -1.01 * p.z - 0.2, -p.z);
    light = 0.5 + 0.5 * abs(dot(normalize(mat3(eyeFromPart) * normal), vec3(0.3, 0.5, 0.81)));
    place = uv;
  }`;
const FRAGMENT = `#version 300 es
  precision highp float;
  in vec2 place;
  in float light;
  uniform sampler2D image;
  uniform vec4 tint;
  out vec4 colour;
  void main() { colour = vec4(mix(texture(image, place).rgb, light * tint.rgb / 255.0, tint.a), 1); }`;

function compiled() {
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  return program;
}

async function uploaded(part) {
  const image = new Image();
  image.src = "data:image/jpeg;base64," + part.jpeg;
  await image.decode();
  const [corners, indices] = [part.corners, part.indices].map((text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0)));
  const [array, texture] = [gl.createVertexArray(), gl.createTexture()];
  gl.bindVertexArray(array);
  for (const [target, bytes] of [[gl.ARRAY_BUFFER, corners], [gl.ELEMENT_ARRAY_BUFFER, indices]]) {
    gl.bindBuffer(target, gl.createBuffer());
    gl.bufferData(target, bytes, gl.STATIC_DRAW);
  }
  [3, 3, 2].forEach((size, location) => {
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, gl.FLOAT, false, 32, 12 * location);
  });
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, gl.RGB, gl.UNSIGNED_BYTE, image);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  return { array, texture, count: indices.length / 4, tint: part.tint };
}

// Per part, the transform into the eye's frame, in which the twin has radius 1.
function poses() {
  const all = [
    new DOMMatrix()
      .translate(0, 0, -eye.distance)
      .rotateAxisAngle(1, 0, 0, eye.elevation - 90)
      .rotateAxisAngle(0, 0, 1, -90 - eye.heading)
      .scale3d(1 / scene.radius)
      .translate(...scene.centre.map((x) => -x)),
  ];
  scene.joints.forEach(({ type, axis, origin, parent, child }, index) => {
    const value = sliders[index].valueAsNumber;
    const [isHinge, degrees] = [type === "revolute", (value * 180) / Math.PI];
    all[child] = isHinge
      ? all[parent].translate(...origin).rotateAxisAngle(...axis, degrees).translate(...origin.map((x) => -x))
      : all[parent].translate(...axis.map((x) => x * value));
    sliders[index].previousElementSibling.value = isHinge ? degrees.toFixed(0) + "°" : (1000 * value).toFixed(0) + " mm";
  });
  return all;
}

if (gl) {
  const program = compiled();
  const parts = await Promise.all(scene.parts.map(uploaded));
  const uniform = (name) => gl.getUniformLocation(program, name);

  const draw = () => {
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => side * devicePixelRatio);
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.enable(gl.DEPTH_TEST);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.useProgram(program);
    gl.uniform1f(uniform("aspect"), canvas.width / canvas.height);
    poses().forEach((pose, index) => {
      const part = parts[index];
      gl.uniformMatrix4fv(uniform("eyeFromPart"), false, pose.toFloat32Array());
      gl.uniform4f(uniform("tint"), ...part.tint, tinted.checked);
      gl.bindVertexArray(part.array);
      gl.bindTexture(gl.TEXTURE_2D, part.texture);
      gl.drawElements(gl.TRIANGLES, part.count, gl.UNSIGNED_INT, 0);
    });
  };
  const play = (milliseconds) => {
    if (!playing.checked) return;
    const share = (1 - Math.cos(milliseconds / 700)) / 2;
    for (const slider of sliders) slider.value = (1 - share) * slider.min + share * slider.max;
    draw();
    requestAnimationFrame(play);
  };

  stage.addEventListener("input", ({ target }) => {
    if (sliders.includes(target)) playing.checked = false;
    if (target === playing) requestAnimationFrame(play);
    draw();
  });
  canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    if (!buttons) return;
    eye.heading -= 0.4 * movementX;
    eye.elevation = Math.max(-90, Math.min(90, eye.elevation + 0.4 * movementY));
    draw();
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    eye.distance = Math.max(1, Math.min(10, eye.distance * Math.exp(event.deltaY / 1000)));
    draw();
  });
  addEventListener("resize", draw);
  stage.hidden = false;
  draw();
}
