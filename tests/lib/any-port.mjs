// Preloaded into servers that can only be given a fixed port on every interface: they take a free one on loopback
// instead, and print their address.
import net from "node:net";

const { listen } = net.Server.prototype;

/** @this {net.Server} */
net.Server.prototype.listen = function () {
  this.once("listening", () => console.log(`http://127.0.0.1:${/** @type {net.AddressInfo} */ (this.address()).port}`));
  return listen.call(this, { host: "127.0.0.1", port: 0 });
};
