// When a login ends under an open page, reloading leads to the sign-in form, and from there back to this address.
(() => {
  const send = window.fetch;
  window.fetch = async (...request) => {
    const response = await send(...request);
    if (response.status === 401) location.reload();
    return response;
  };
})();
